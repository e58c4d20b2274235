"""The screen for the search."""

from aiohttp import web

routes = web.RouteTableDef()
