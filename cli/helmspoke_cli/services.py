"""`helmspoke hub` and `helmspoke agent`."""

import asyncio
import importlib.util
import os
import sys

from helmspoke_agent.settings import AgentSettings
from helmspoke_cli.flags import with_flags
from helmspoke_hub.settings import HubSettings


@with_flags(HubSettings)
def hub(settings: HubSettings) -> None:
    """Run the hub, in the management cluster."""
    _quieten_grpc()
    _skip_blocking_client()
    from helmspoke_hub.app import run

    asyncio.run(run(settings))


@with_flags(AgentSettings)
def agent(settings: AgentSettings) -> None:
    """Run the agent, in a target cluster."""
    _quieten_grpc()
    _skip_blocking_client()
    from helmspoke_agent.app import run

    asyncio.run(run(settings))


def _skip_blocking_client() -> None:
    """Keep `import kubernetes.aio` from loading the blocking client, which takes 7 MiB unused."""
    if "kubernetes" not in sys.modules and (spec := importlib.util.find_spec("kubernetes")):
        sys.modules["kubernetes"] = importlib.util.module_from_spec(spec)


def _quieten_grpc() -> None:
    """Turn off gRPC's log lines, which aren't JSON, and its fork handlers, which slow spawning."""
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")
    os.environ.setdefault("GRPC_ENABLE_FORK_SUPPORT", "0")
