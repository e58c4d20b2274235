"""The screen for the cluster."""

from aiohttp import web

routes = web.RouteTableDef()
