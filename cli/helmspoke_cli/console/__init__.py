"""The console: the fleet in a browser, for one user on localhost or for a team.

    command    Declares `helmspoke ui`. `settings` has its flags.
    server     Connects to the hub's cluster, and answers on the socket from `listening`.
    app        Joins the routes and the middlewares.
    sign_in    Finds out who the `user` is, and guards against other sites.
    actions    What a user can do: each asks first, and then acts with the user's own rights.
    pages      One module for each screen. Its HTML is in `templates`, its style in `static`.
    web        What all pages share: the visit, rendering, addresses, paging and live updates.
    fleet      The hub's objects in memory, and the part of them that one user may see.

A page reads only through a `fleet.view.View`, so it can't show what its user may not read.
"""
