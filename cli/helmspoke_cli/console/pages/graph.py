"""The screen for the graph."""

from aiohttp import web

routes = web.RouteTableDef()
