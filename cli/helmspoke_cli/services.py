"""`helmspoke hub` and `helmspoke agent`."""

import asyncio
import contextlib
import gc
import importlib.util
import os
import sys
from collections.abc import Iterator

from helmspoke_agent.settings import AgentSettings
from helmspoke_cli.flags import with_flags
from helmspoke_hub.settings import HubSettings


@with_flags(HubSettings)
def hub(settings: HubSettings) -> None:
    """Run the hub, in the management cluster."""
    _quieten_grpc()
    _skip_blocking_client()
    with _quick_imports():
        from helmspoke_hub.app import run

    asyncio.run(run(settings))


@with_flags(AgentSettings)
def agent(settings: AgentSettings) -> None:
    """Run the agent, in a target cluster."""
    _quieten_grpc()
    _skip_blocking_client()
    with _quick_imports():
        from helmspoke_agent.app import run

    asyncio.run(run(settings))


@contextlib.contextmanager
def _quick_imports() -> Iterator[None]:
    """Leave out a third of the time that a service takes to load and to exit.

    Pydantic would parse the source of each model for the descriptions of its fields, which only the
    generators read. The garbage collector would search again and again what stays until the exit.
    """
    from helmspoke_core.api.base import Model, OpenModel

    def describe_fields(wanted: bool) -> None:
        for base in (Model, OpenModel):
            base.model_config["use_attribute_docstrings"] = wanted

    gc.disable()
    describe_fields(False)
    try:
        yield
    finally:
        describe_fields(True)
        gc.freeze()
        gc.enable()


def _skip_blocking_client() -> None:
    """Keep `import kubernetes.aio` from loading the blocking client, which takes 7 MiB unused."""
    if "kubernetes" not in sys.modules and (spec := importlib.util.find_spec("kubernetes")):
        sys.modules["kubernetes"] = importlib.util.module_from_spec(spec)


def _quieten_grpc() -> None:
    """Turn off gRPC's log lines, which aren't JSON, and its fork handlers, which slow spawning."""
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")
    os.environ.setdefault("GRPC_ENABLE_FORK_SUPPORT", "0")
