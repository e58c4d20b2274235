"""The settings that hub and agent share. Each field is a flag and an environment variable."""

from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import Literal
from urllib.parse import urlsplit

from helmspoke_core.faults import UserError


@dataclass(frozen=True, kw_only=True)
class ServiceSettings:
    """The settings of both services. A field's docstring is the help text of its flag."""

    kubeconfig: Path | None = None
    """The cluster to run against. Unset: KUBECONFIG, the home folder's, or the pod's own."""
    identity: str = ""
    """This process's name as a holder of the Lease, such as its pod's. Unset: host and pid."""
    metrics_listen: str = ""
    """HOST:PORT for /metrics, /healthz and /readyz. Unset: none."""
    watch_timeout: timedelta = timedelta(seconds=30)
    """How long each Kubernetes watch lasts. One that runs over is taken to have gone silent."""
    log_level: Literal["debug", "info", "warning", "error"] = "info"
    """The least that is logged."""
    log_format: Literal["json", "text"] = "json"
    """One JSON object for each line, or text."""


def host_and_port(address: str, flag: str) -> tuple[str, int]:
    """Split `HOST:PORT`. If it is invalid, raise a `UserError` that names `flag`."""
    try:
        parts = urlsplit(f"//{address}")
        if parts.hostname and parts.port is not None and not parts.path:
            return parts.hostname, parts.port
    except ValueError:
        pass
    raise UserError(f"{flag} is {address!r}, but must be HOST:PORT, such as hub.example.com:8443")
