"""The lists of releases, sets, clusters and sources.

listing   What they share: the search, the filter by state, the order and the page.
releases, sets, clusters, sources    Each has one list's own filters and columns.
"""

from aiohttp import web

from helmspoke_cli.console.pages.lists import clusters, releases, sets, sources

routes = web.RouteTableDef()
routes.get("/releases")(releases.show)
routes.get("/sets")(sets.show)
routes.get("/clusters")(clusters.show)
routes.get("/sources")(sources.show)
