"""`helmspoke ui`: serves the console."""

import asyncio

from helmspoke_cli.console.settings import ConsoleSettings
from helmspoke_cli.flags import with_flags


@with_flags(ConsoleSettings)
def ui(settings: ConsoleSettings) -> None:
    """Show the fleet in a browser, with your own rights.

    The first line of output is the address, with a secret token.
    """
    from helmspoke_cli.console.server import run

    asyncio.run(run(settings))
