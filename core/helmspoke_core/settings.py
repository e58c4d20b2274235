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
    """HOST:PORT for /metrics, /healthz and /readyz. 0.0.0.0 serves IPv6 too. Unset: none."""
    watch_timeout: timedelta = timedelta(seconds=30)
    """How long each Kubernetes watch lasts. One that runs over is taken to have gone silent."""
    log_level: Literal["debug", "info", "warning", "error"] = "info"
    """The least that is logged."""
    log_format: Literal["json", "text"] = "json"
    """One JSON object for each line, or text."""


def listen_address(address: str, flag: str) -> tuple[str | None, int]:
    """Split the `HOST:PORT` to listen on. The host is None for `0.0.0.0`, `[::]` or none.

    Each of these means every address, of both IPv4 and IPv6.
    """
    host, port = host_and_port(f"[::]{address}" if address.startswith(":") else address, flag)
    return None if host in ("0.0.0.0", "::") else host, port


def join_host_port(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def host_and_port(address: str, flag: str) -> tuple[str, int]:
    """Split `HOST:PORT`. If it is invalid, raise a `UserError` that names `flag`."""
    try:
        parts = urlsplit(f"//{address}")
        if parts.hostname and parts.port is not None and not parts.path:
            return parts.hostname, parts.port
    except ValueError:
        pass
    raise UserError(f"{flag} is {address!r}, but must be HOST:PORT, such as hub.example.com:8443")
