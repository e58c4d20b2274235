"""The agent's controller: it accepts assignments, reconciles each release, and reports.

`ReleaseController` has one `AssignedRelease` for each release. That object divides its work:

- `CurrentAssignment` has the newest accepted assignment, and saves it.
- `SourceFollower` keeps the release subscribed to its sources and its inputs in the cluster.
- `Reporter` builds the release's report, redacts it, and sends it.
- `Reconciliation` is one run over the release. Its `Cancellation` says when to stop that run.

`resolution` resolves the inputs of any assignment, and uses none of this state.
"""
