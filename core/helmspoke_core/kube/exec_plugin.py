"""Runs a kubeconfig's exec plugin, by the protocol of `client.authentication.k8s.io`."""

import base64
import json
import math
import os
from datetime import UTC, datetime

from pydantic import Field, ValidationError

from helmspoke_core import process
from helmspoke_core.api.base import Json, OpenModel
from helmspoke_core.kube.kubeconfig import Cluster, Exec, Unusable, first_document

MAX_SECONDS = 600
"""Long enough for a person to sign in with a browser."""
MAX_OUTPUT_BYTES = 2**20

_EXTENSION = "client.authentication.k8s.io/exec"


class ExecStatus(OpenModel):
    """The credentials that a plugin has printed."""

    token: str = Field("", repr=False)
    client_certificate_data: str = ""
    client_key_data: str = Field("", repr=False)
    expiration_timestamp: datetime | None = None

    @property
    def seconds_left(self) -> float:
        """How long they are valid. A time with no zone is in UTC."""
        if not (expiry := self.expiration_timestamp):
            return math.inf
        return (expiry.replace(tzinfo=expiry.tzinfo or UTC) - datetime.now(UTC)).total_seconds()


class _ExecCredential(OpenModel):
    api_version: str
    status: Json = Field(repr=False)


async def run_plugin(plugin: Exec, cluster: Cluster, authority: bytes) -> ExecStatus:
    """Run the plugin with our environment and standard error. Raises `Unusable` if it fails."""
    name = f"its exec plugin {plugin.command}"
    if not plugin.api_version:
        raise Unusable(f"{name} needs an apiVersion, such as client.authentication.k8s.io/v1")
    interactive = plugin.interactive_mode != "Never" and os.isatty(0)
    if plugin.interactive_mode == "Always" and not interactive:
        raise Unusable(f"{name} has interactiveMode: Always, but standard input is not a terminal")
    spec: Json = {"interactive": interactive}
    if plugin.provide_cluster_info:
        spec["cluster"] = _cluster_info(cluster, authority)
    info = {"kind": "ExecCredential", "apiVersion": plugin.api_version, "spec": spec}
    env = {variable.name: variable.value for variable in plugin.env}
    try:
        done = await process.run_for_user(
            [plugin.command, *plugin.args],
            env=env | {"KUBERNETES_EXEC_INFO": json.dumps(info, default=str)},
            interactive=interactive,
            timeout=MAX_SECONDS,
            most_stdout=MAX_OUTPUT_BYTES,
        )
    except TimeoutError:
        raise Unusable(f"{name} did not end within {MAX_SECONDS} s") from None
    except FileNotFoundError:
        hint = plugin.install_hint.strip().rstrip(".") or "Install it, or put it on PATH"
        raise Unusable(f"{name} was not found. {hint}") from None
    except (OSError, ValueError) as error:
        raise Unusable(f"{name} can't be run ({getattr(error, 'strerror', error)})") from None
    if done.code:
        raise Unusable(f"{name} failed with exit code {done.code}")
    return _status(done.stdout, plugin.api_version, name)


def _cluster_info(cluster: Cluster, authority: bytes) -> Json:
    for_plugins = (each.extension for each in cluster.extensions if each.name == _EXTENSION)
    info = {
        "server": cluster.server,
        "tls-server-name": cluster.tls_server_name,
        "insecure-skip-tls-verify": cluster.insecure_skip_tls_verify,
        "certificate-authority-data": base64.b64encode(authority).decode(),
        "proxy-url": cluster.proxy_url,
        "disable-compression": cluster.disable_compression,
    }
    return {key: value for key, value in info.items() if value} | {
        "config": next(for_plugins, None)
    }


def _status(output: bytes, api_version: str, name: str) -> ExecStatus:
    try:
        printed = _ExecCredential.model_validate(first_document(output, name))
        status = ExecStatus.model_validate({k: v for k, v in printed.status.items() if v})
    except (ValidationError, Unusable):
        raise Unusable(f"{name} printed no ExecCredential with a valid status") from None
    if printed.api_version != api_version:
        raise Unusable(f"{name} answered in {printed.api_version[:64]}, and not in {api_version}")
    if not (status.token or status.client_certificate_data or status.client_key_data):
        raise Unusable(f"{name} printed neither a token nor a client certificate")
    return status
