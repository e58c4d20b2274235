"""Answers each ReleasePlan: what would some changes on the hub do to each cluster?

A proposal is one object as it would be. A subject is a release that the proposals may affect. An
outcome is what would happen to one subject.

controller.py reads the plan (linked.py), and writes its status. In between, a plan takes these
steps, and none of them changes the hub's state:

1. proposals.py puts the proposals in an overlay (overlay.py), which is a private copy of the state.
   applying.py says what stays of each stored object.
2. scope.py finds the subjects. members.py writes the children of sets into the overlay.
   set_choice.py says which revision and wave, and gates.py what a change would wait for.
3. walk.py plans each subject after those that it needs (order.py). It builds the request
   (requests.py), asks the agent (agents.py), and passes the outputs on (outputs.py).
   in_target.py then finds the readers of what would change inside a cluster.
4. grouping.py joins equal outcomes, and sizing.py makes them fit in the status.
"""
