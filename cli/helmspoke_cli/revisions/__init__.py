"""The commands that act on the revisions of a set or a release: approve, rollback and history.

commands       Declares them.
approving      The steps of `approve`. Its pure rules are in `gate_choice`.
rolling_back   The steps of `rollback`. Its rules are in `rollback_choice` and `rollback_state`.
preview        Shows the plan before either of them asks.
subject        Finds the object that a command names, and follows it as it changes.
history_view   Turns an object's history into a table or a document. It is pure.
"""
