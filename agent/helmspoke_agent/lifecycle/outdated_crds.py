"""Finds the CRDs in a chart's `crds/` that the cluster lacks, or has in another form.

The API server compares them, in a dry run, so its defaults are no difference. The result is kept
until the chart or a CRD's spec changes, or the values do and a subchart's CRD differs.
"""

import asyncio
import logging
import re
from collections.abc import Iterable
from pathlib import Path

from helmspoke_agent.lifecycle import crd_files
from helmspoke_agent.lifecycle.context import ActionContext, CrdComparison
from helmspoke_agent.lifecycle.drift import (
    differences,
    ignored_paths,
    is_within,
    keep_live_value,
)
from helmspoke_agent.lifecycle.run_helm import HelmError
from helmspoke_core.api.base import Json
from helmspoke_core.api.kinds import CRD, Key
from helmspoke_core.api.status import CRDS_OUTDATED, Condition
from helmspoke_core.faults import Fault, Reason
from helmspoke_core.kube.client import KubeError
from helmspoke_core.phrases import list_some
from helmspoke_helm.manifests import ObjectRef, metadata_map

log = logging.getLogger(__name__)

_INJECTED = "/spec/conversion/webhook/clientConfig/caBundle"
"""A chart has only a placeholder here, which a controller replaces."""
_NAME = re.compile(r"[-a-z0-9]+(\.[-a-z0-9]+)+")


async def check_crds(context: ActionContext) -> Condition | None:
    """The `CRDsOutdated` condition. None: the CRDs are current, or the account can't tell."""
    known, inputs = context.known_crds, context.inputs
    for_any_values = (
        inputs.chart.digest,
        context.target.account,
        context.spec.drift_detection.ignore,
    )
    for_these_values = (*for_any_values, inputs.identity)
    try:
        is_known = known.basis in (for_any_values, for_these_values)
        if not is_known or await _any_changed(context, known.comparisons):
            known.comparisons, values_count = await _compare_chart(context)
            known.basis = for_these_values if values_count else for_any_values
    except KubeError as error:
        # This is only a warning, so it fails no release. The last result stands.
        log.warning("the chart's CRDs can't be compared: %s", error)
        return known.condition
    outdated = [f"{name} ({c.problem})" for name, c in known.comparisons.items() if c.problem]
    known.condition = await _condition(context, sorted(outdated)) if outdated else None
    return known.condition


async def _condition(context: ActionContext, outdated: list[str]) -> Condition:
    chart, key = context.inputs.chart, context.target.hub_key
    remedy = f"run `helmspoke reconcile {key.name} -n {key.namespace} --force`"
    if context.spec.upgrade.crds != "CreateReplace":
        remedy = f"set upgrade.crds: CreateReplace, and then {remedy}"
    message = (
        f"The cluster's CRDs are behind those of chart {chart.name}@{chart.version}, or were "
        f"changed by someone else: {await context.secrets.quote(list_some(outdated))}. "
        f"To apply the chart's, {remedy}"
    )
    return Condition.of(CRDS_OUTDATED, True, Reason.CRDS_DIFFER, message)


async def _any_changed(context: ActionContext, comparisons: dict[str, CrdComparison]) -> bool:
    for name, compared in comparisons.items():
        try:
            meta = await context.target.kube.get_meta(CRD, Key("", name))
            version = (meta.uid, meta.generation) if meta else "missing"
        except KubeError as error:
            if error.status != 403:
                raise
            version = "forbidden"
        if version != compared.version:
            return True
    return False


async def _compare_chart(context: ActionContext) -> tuple[dict[str, CrdComparison], bool]:
    """The comparisons, and whether they depend on the values.

    Helm is run only if a subchart's CRD differs. It alone knows whether that one is enabled.
    """
    if not crd_files.may_have_files(chart := context.inputs.chart.path):
        return {}, False
    own = await _compare_files(context, await asyncio.to_thread(crd_files.own_files, chart))
    nested = await _compare_files(context, await asyncio.to_thread(crd_files.subchart_files, chart))
    if not any(compared.problem for compared in nested.values()):
        return nested | own, False
    enabled = await crd_files.enabled_subchart_files(context)
    if isinstance(enabled, HelmError):
        return own, True
    return own | await _compare_files(context, enabled), True


async def _compare_files(context: ActionContext, files: Iterable[Path]) -> dict[str, CrdComparison]:
    """One file at a time, because a chart can have many megabytes of CRDs."""
    found = {}
    for file in files:
        try:
            objects = await crd_files.read_files(context.target, [file], "")
        except Fault:  # An action that needs such a file reports it.
            continue
        for ref in objects:
            if ref[:2] == (CRD.api_version, CRD.name) and _NAME.fullmatch(ref.name):
                async with await context.target.room_for(objects.size_of(ref)):
                    if compared := await _compare(context, ref, objects[ref]):
                        found[ref.name] = compared
    return found


async def _compare(context: ActionContext, ref: ObjectRef, body: Json) -> CrdComparison | None:
    """None: the whole CRD is ignored."""
    kube, ignored = context.target.kube, [*ignored_paths(context, ref, body), _INJECTED]
    if "" in ignored:
        return None
    try:
        live = await kube.get(CRD, Key("", ref.name))
    except KubeError as error:
        if error.status != 403:
            raise
        return CrdComparison("forbidden")
    if live is None:
        return CrdComparison("missing", "missing")
    version = (live["metadata"]["uid"], live["metadata"]["generation"])
    # The annotations count for the dry run: a CRD in one of Kubernetes' own groups needs one.
    metadata = {"annotations": metadata_map(body, "annotations")}
    wanted = CRD.body(Key("", ref.name), metadata, spec=body.get("spec"))
    for pointer in ignored:
        keep_live_value(wanted, live, pointer)
    try:
        merged = await kube.apply(CRD, wanted, manager="helm", dry_run=True)
    except KubeError as error:
        if error.status == 422:
            return CrdComparison(version, "differs, and the cluster would refuse the chart's")
        if error.status in (400, 403) or (error.status == 500 and "typed patch" in str(error)):
            return CrdComparison(version)
        raise
    paths = differences(merged["spec"], live["spec"], "/spec")
    differs = any(not any(is_within(path, each) for each in ignored) for path in paths)
    return CrdComparison(version, "differs" if differs else "")
