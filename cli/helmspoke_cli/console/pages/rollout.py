"""The screen for the rollout."""

from aiohttp import web

routes = web.RouteTableDef()
