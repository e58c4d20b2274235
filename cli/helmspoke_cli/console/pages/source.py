"""The screen for the source."""

from aiohttp import web

routes = web.RouteTableDef()
