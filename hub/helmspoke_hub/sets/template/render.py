"""Makes one cluster's release from a blueprint, and lists what it reads. Pure."""

import copy
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from pydantic import ValidationError

from helmspoke_core.api import names
from helmspoke_core.api.base import Json, explain
from helmspoke_core.api.kinds import Key, Meta, Ref
from helmspoke_core.api.release import ReleaseSpec, SourceKey, ValuesFrom
from helmspoke_core.api.release_set import SetSpec
from helmspoke_core.digests import digest
from helmspoke_core.faults import Fault, Reason
from helmspoke_helm.values import merge
from helmspoke_hub.set_revisions.model import Blueprint, input_name
from helmspoke_hub.sets.template.variables import Facts, substitute, substitute_in_yaml, varies

SPEC_CONTROLS = ("suspend", "deletionPolicy")
"""They reach every child at once, so no revision holds them."""


class Use(NamedTuple):
    """A source, with the chart and range if it is a `HelmRepository`."""

    source: SourceKey
    chart: str = ""
    version: str = "*"

    def __str__(self) -> str:
        return f"{self.source} {self.chart} {self.version}" if self.chart else str(self.source)


@dataclass(frozen=True, slots=True)
class Rendered:
    labels: dict[str, str]
    annotations: dict[str, str]
    spec: Json
    sources: dict[SourceKey, bool]
    """Each source, and whether it is optional."""
    uses: dict[str, Use]
    """Those that the template doesn't pin itself, by name."""
    inputs: dict[str, ValuesFrom]
    """What is read on the hub, by name."""
    common: frozenset[SourceKey | str]
    """The sources, uses and inputs that no variable picks."""
    common_dependencies: tuple[Ref, ...]
    digest: str
    """Of the labels, the annotations and the spec."""


def blueprint_of(meta: Meta, spec: SetSpec) -> Blueprint:
    """A forced upgrade is part of it, so that it goes in waves as well."""
    template = spec.template
    annotations = dict(template.metadata.annotations)
    if forced := meta.annotations.get(names.FORCE_AT):
        annotations[names.FORCE_AT] = forced
    update = {
        "metadata": template.metadata.model_copy(update={"annotations": annotations}),
        "spec": {name: value for name, value in template.spec.items() if name not in SPEC_CONTROLS},
    }
    return Blueprint(template=template.model_copy(update=update), overrides=spec.overrides)


def render(blueprint: Blueprint, set_key: Key, cluster: Facts) -> Rendered:
    """Raises a `Fault` that concerns only this cluster."""
    template = dict(blueprint.template.spec)
    for override in blueprint.overrides:
        if override.cluster_selector.matches(cluster.labels):
            template["values"] = merge(template.get("values") or {}, override.values)
    spec = _substituted(template, cluster)
    spec["cluster"] = cluster.name
    spec.setdefault("releaseName", names.shorten(set_key.name, 53))
    for produced in spec.get("produces", ()):
        produced.setdefault("as", names.child_name(produced["name"], cluster.name))
    try:
        parsed = ReleaseSpec.model_validate(spec)
    except ValidationError as error:
        raise Fault(
            Reason.TEMPLATE_ERROR,
            f"The template makes an invalid release: {explain(error)}. Correct the template, or "
            f"the labels and vars of TargetCluster {cluster.name}",
        ) from None
    metadata = substitute(blueprint.template.metadata.as_json(), cluster)
    return _with_reads(metadata, spec, parsed, template, set_key.namespace)


def _substituted(template: Json, cluster: Facts) -> Json:
    for entries, field in (("valuesFrom", "targetPath"), ("valuesRef", "under")):
        if varies([entry.get(field) for entry in template.get(entries, ())]):
            raise Fault(
                Reason.TEMPLATE_ERROR,
                f"{field} holds a variable, which would decide what keys are set: write it out",
            )
    bare, texts = copy.deepcopy(template), []
    for holder, field in _yaml_fields(bare):
        texts.append(substitute_in_yaml(holder[field], cluster, field))
        holder[field] = ""
    spec: Json = substitute(bare, cluster)
    for (holder, field), text in zip(_yaml_fields(spec), texts, strict=True):
        holder[field] = text
    return spec


def _yaml_fields(spec: Json) -> Iterator[tuple[Json, str]]:
    """The strings that are parsed later, where plain substitution could add keys."""
    if "valuesYAML" in spec:
        yield spec, "valuesYAML"
    for renderer in spec.get("postRenderers", ()):
        for patch in renderer.get("kustomize", {}).get("patches", ()):
            yield patch, "patch"


def _with_reads(
    metadata: Json, body: Json, spec: ReleaseSpec, template: Json, namespace: str
) -> Rendered:
    sources: dict[SourceKey, bool] = {}
    uses, inputs = {}, {}
    common: set[SourceKey | str] = set()
    pinned = {SourceKey(pin.kind, pin.key(namespace)) for pin in spec.pins}
    for use, optional, reference, choice in _uses(spec, template, namespace):
        sources[use.source] = optional and sources.get(use.source, True)
        if use.source not in pinned:
            uses[str(use)] = use
        if not _picks(reference):
            common |= {use.source} if varies(choice) else {use.source, str(use)}
    written = list(zip(spec.values_from, template.get("valuesFrom", ()), strict=True))
    for entry, raw in written:
        if entry.on_hub:
            inputs[name := input_name(entry, namespace)] = entry
            common |= set() if varies(raw) else {name}
    named = zip(spec.depends_on, template.get("dependsOn", ()), strict=True)
    dependencies = dict.fromkeys(
        [Ref(d.kind, d.key(namespace)) for d, raw in named if not _picks(raw)]
        + [Ref(v.kind, v.key(namespace)) for v, raw in written if v.output and not _picks(raw)]
    )
    labels, annotations = metadata["labels"], metadata["annotations"]
    return Rendered(
        labels,
        annotations,
        body,
        sources,
        uses,
        inputs,
        frozenset(common),
        (*dependencies,),
        digest([labels, annotations, body])[:16],
    )


def _uses(
    spec: ReleaseSpec, template: Json, namespace: str
) -> Iterator[tuple[Use, bool, Json, object]]:
    """Each with whether it is optional, and as written: its source, and its chart and range."""
    source = spec.chart_source(namespace)
    if spec.chart is None:
        yield Use(source), False, template["chartRef"], None
    elif source.kind == "HelmRepository":
        chart, raw = spec.chart.spec, template["chart"]["spec"]
        use = Use(source, chart.chart, chart.version or "*")
        yield use, False, raw["sourceRef"], [raw["chart"], raw.get("version")]
    else:
        yield Use(source), False, template["chart"]["spec"]["sourceRef"], None
    for ref, raw in zip(spec.values_ref, template.get("valuesRef", ()), strict=True):
        yield Use(SourceKey(ref.kind, ref.key(namespace))), ref.optional, raw, None


def _picks(reference: Json) -> bool:
    """Whether a variable picks the object that is referred to."""
    return varies([reference["name"], reference.get("namespace")])
