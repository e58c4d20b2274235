"""The read model: the fleet's state, as any client can work it out from the hub's objects.

    objects    One release, set, cluster or source, with its readiness and its references.
    health     Whether a release's or a set's workloads are healthy, and who waits for that.
    gates      The approval, window or rollback's hold that a set or release waits for.
    diagnosis  What blocks an object, when it is retried, and what to do about it.
    causes     Whether two failures have the same root cause, although their texts differ.
    graph      Releases and sets, joined by their dependencies.
    history    The revisions that a set has had, and the one that a rollback returns to.
    sources    Where a source is, what it follows, and which revision of it a release uses.
    versions   The version of a release that is deployed, and the one that is wanted.
    summaries  Objects grouped by state, and the input that set each value.
    reader     Follows references from object to object, through a reader that the caller supplies.
    changes    A stream of objects as they change on the hub.

All but the last are pure, and know only the objects that they are given. So a caller limits what a
user sees by what it passes in. Nothing here prints or formats for a terminal.
"""
