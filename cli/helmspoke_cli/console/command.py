"""`helmspoke ui`: serves the console."""

import asyncio

from helmspoke_cli.console.settings import ConsoleSettings
from helmspoke_cli.flags import with_flags


# With a prefix of its own, it never takes the HELMSPOKE_LISTEN that was meant for a hub.
@with_flags(ConsoleSettings, prefix="HELMSPOKE_UI_")
def ui(settings: ConsoleSettings) -> None:
    """Show the fleet in a browser, with your own rights.

    The first line of output is the address, with a secret token. With --oidc-issuer, it serves a
    team instead, and each user has their own rights.
    """
    from helmspoke_cli.console.server import run

    asyncio.run(run(settings))
