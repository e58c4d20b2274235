"""The screen for the plan."""

from aiohttp import web

routes = web.RouteTableDef()
