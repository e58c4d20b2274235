"""The screen for the lists."""

from aiohttp import web

routes = web.RouteTableDef()
