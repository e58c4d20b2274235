"""The commands for day-to-day work. They read and write only the hub's objects.

`commands` declares them, `selection` works out which objects their arguments mean, and
`hub_client` reads and patches those objects. The read model, `helmspoke_core.fleet`, interprets
the objects, and `views` turns the result into lines. `wait_loop` and `wait_outcome` do the waiting,
and `inspection` asks the hub for what `why --live` shows, by way of `questions`.
`requests` has the rules of `reconcile`, and `suspending` and `resuming` do the work of `suspend`
and `resume`.
"""
