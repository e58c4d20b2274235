"""The screens. Each module or folder has the routes of one."""

from helmspoke_cli.console.pages import (
    cluster,
    graph,
    grid,
    lists,
    overview,
    plan,
    release,
    rollout,
    search,
    source,
)

ROUTES = (
    overview.routes,
    grid.routes,
    lists.routes,
    search.routes,
    rollout.routes,
    plan.routes,
    release.routes,
    cluster.routes,
    source.routes,
    graph.routes,
)
