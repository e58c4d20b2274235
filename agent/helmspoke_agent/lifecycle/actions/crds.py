"""Applies a chart's `crds/` before Helm runs, because Helm never updates them.

No CRD is ever deleted.
"""

import asyncio

from helmspoke_agent.lifecycle.context import ActionContext
from helmspoke_agent.lifecycle.empty_chart import has_crds, render_crds
from helmspoke_agent.lifecycle.run_helm import HelmError
from helmspoke_core.api.actions import CRDPolicy
from helmspoke_core.api.base import Json
from helmspoke_core.api.kinds import CRD, Key
from helmspoke_core.kube.client import Kube, KubeError
from helmspoke_helm.manifests import read_objects

_ESTABLISH_SECONDS = 60


async def apply_crds(context: ActionContext, policy: CRDPolicy) -> HelmError | None:
    """Apply the CRDs as `policy` says, and wait until they are established. None: success."""
    if policy == "Skip" or not has_crds(context.inputs.chart.path):
        return None
    rendered = await render_crds(context)
    if isinstance(rendered, HelmError):
        return rendered
    found = await read_objects(rendered, "")
    for ref, body in found.items():
        try:
            if ref.kind == CRD.name:
                await _apply(context.target.kube, body, replace=policy == "CreateReplace")
        except KubeError as error:
            return HelmError(f"{ref} can't be applied: {error}")
        except TimeoutError:
            return HelmError(f"{ref} was not established within {_ESTABLISH_SECONDS} s")
    return None


async def _apply(kube: Kube, body: Json, *, replace: bool) -> None:
    key = Key("", body["metadata"]["name"])
    live = await kube.get(CRD, key)
    if live is None or replace:
        live = await kube.apply(CRD, body, manager="helm")
    async with asyncio.timeout(_ESTABLISH_SECONDS):
        while not _is_established(live):
            await asyncio.sleep(0.1)
            live = await kube.get(CRD, key)


def _is_established(crd: Json | None) -> bool:
    conditions = (crd or {}).get("status", {}).get("conditions") or ()
    return any(c["type"] == "Established" and c["status"] == "True" for c in conditions)
