"""The screen for the grid."""

from aiohttp import web

routes = web.RouteTableDef()
