"""The plan of a set or a release: a fragment, which a screen or a question shows.

fragment   The route.
making     Reads what is asked for, and has the hub plan it.
layout     Turns the plan into what the templates show. `room` keeps that small. Both are pure.
"""

from helmspoke_cli.console.pages.plan.fragment import routes

__all__ = ["routes"]
