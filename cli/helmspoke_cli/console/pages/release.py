"""The screen for the release."""

from aiohttp import web

routes = web.RouteTableDef()
