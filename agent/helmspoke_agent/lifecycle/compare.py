"""Checks whether a revision that someone else made already has the wanted chart and values.

Helm itself loads the wanted chart, in a dry run, so that both sides of the comparison are Helm's.
"""

from helmspoke_agent.helm import postrender
from helmspoke_agent.lifecycle.context import InputsContext
from helmspoke_agent.lifecycle.render import render
from helmspoke_agent.lifecycle.run_helm import delay_reporter
from helmspoke_agent.ownership.inventory import objects_of
from helmspoke_core.api.base import Json
from helmspoke_helm.folders.own_kinds import is_manifests
from helmspoke_helm.manifests import ObjectRef, metadata_map
from helmspoke_helm.offload import off_loop_if_large
from helmspoke_helm.storage.record import Record

_FLUX_LABELS = ("helm.toolkit.fluxcd.io/name", "helm.toolkit.fluxcd.io/namespace")


async def rendered_if_same(context: InputsContext, record: Record) -> Record | None:
    """A dry run of the wanted inputs, if `record` has the same content. Otherwise None."""
    chart, values = context.inputs.chart, context.inputs.values
    # Flux appends a digest to the version, as build metadata.
    versions = {str(v).partition("+")[0] for v in (record.chart.get("version"), chart.version)}
    if record.chart.get("name") != chart.name or len(versions) > 1:
        return None
    if not values.matches(record.config) or (rendered := await _render(context)) is None:
        return None
    if await off_loop_if_large(record.size, lambda: _files(rendered) != _files(record)):
        return None
    # The record has no subcharts and no post-rendering: only the manifest shows those.
    if not postrender.layers(context.spec) and not (chart.path / "charts").exists():
        return rendered
    if not (differing := await _differing(rendered, record)):
        return rendered
    # A chart that uses random values never renders the same twice. So a difference does not count
    # in an object that also differs between two dry runs.
    again = await _render(context)
    return rendered if again and differing <= await _differing(rendered, again) else None


async def _render(context: InputsContext) -> Record | None:
    on_delay = delay_reporter(context, "Comparing the Helm release with the spec")
    result = await render(
        context.target, context.spec, context.inputs, context.cancellation, on_delay
    )
    return result if isinstance(result, Record) else None


def _files(record: Record) -> tuple[object, ...]:
    chart = record.body["chart"]
    files = [*(chart.get("templates") or ()), *(chart.get("files") or ())]
    # In Git, a chart's metadata can change while its version stays.
    metadata = [record.chart.get(field) or None for field in ("appVersion", "annotations")]
    if is_manifests(record):  # Its appVersion only names the source revision that it came from.
        metadata = metadata[1:]
    return {file["name"]: file["data"] for file in files}, chart.get("values") or {}, metadata


async def comparable_objects(record: Record) -> dict[ObjectRef, Json]:
    return {ref: comparable(body) for ref, body in (await objects_of(record)).items()}


def comparable(body: Json) -> Json:
    """An object of a manifest, without the labels and version suffix that Flux adds to it."""
    labels = {
        name: str(value).replace("+", "_").partition("_")[0] if "chart" in name else value
        for name, value in metadata_map(body, "labels").items()
        if name not in _FLUX_LABELS
    }
    metadata = {"labels": labels, "annotations": metadata_map(body, "annotations")}
    return body | {"metadata": body["metadata"] | metadata}


async def _differing(one: Record, other: Record) -> set[ObjectRef]:
    ours, theirs = await comparable_objects(one), await comparable_objects(other)
    return {ref for ref in ours.keys() | theirs.keys() if ours.get(ref) != theirs.get(ref)}
