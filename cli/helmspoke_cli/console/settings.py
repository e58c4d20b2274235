"""The settings of `helmspoke ui`. Each field is a flag and an environment variable."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True, kw_only=True)
class ConsoleSettings:
    """The console's settings. A field's docstring is the help text of its flag."""

    listen: str = ""
    """HOST:PORT to serve on. Unset: 127.0.0.1:4356, or a free port if that one is taken."""
    no_open: bool = False
    """Only print the address, and open no browser."""
    kubeconfig: Path | None = None
    """The hub's kubeconfig. Unset: as kubectl."""
    context: str | None = None
    """The kubeconfig's context."""
    namespaces: tuple[str, ...] = ()
    """The namespaces to show. Unset: all that you may read."""
