"""What a user can do: each action asks first, and then acts with the user's own rights."""

from aiohttp import web

ROUTES: tuple[web.RouteTableDef, ...] = ()
