"""`helmspoke hub` and `helmspoke agent`."""

import asyncio
import contextlib
import gc
import os
from collections.abc import Iterator

from helmspoke_agent.settings import AgentSettings
from helmspoke_cli.flags import with_flags
from helmspoke_hub.settings import HubSettings


@with_flags(HubSettings)
def hub(settings: HubSettings) -> None:
    """Run the hub, in the management cluster."""
    _quieten_grpc()
    with _quick_imports():
        from helmspoke_hub.app import run

    asyncio.run(run(settings))
    gc.freeze()  # A last collection of a large fleet's objects would take seconds.


@with_flags(AgentSettings)
def agent(settings: AgentSettings) -> None:
    """Run the agent, in a target cluster."""
    _quieten_grpc()
    with _quick_imports():
        from helmspoke_agent.app import run

    asyncio.run(run(settings))


@contextlib.contextmanager
def _quick_imports() -> Iterator[None]:
    """Keep the garbage collector from searching again and again what stays until the exit."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def _quieten_grpc() -> None:
    """Turn off gRPC's log lines, which aren't JSON, and its fork handlers, which slow spawning."""
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")
    os.environ.setdefault("GRPC_ENABLE_FORK_SUPPORT", "0")
