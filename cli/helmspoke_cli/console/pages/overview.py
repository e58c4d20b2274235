"""The screen for the overview."""

from aiohttp import web

routes = web.RouteTableDef()
