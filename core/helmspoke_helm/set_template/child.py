"""Makes the spec of one cluster's release from a set's template and overrides."""

import copy
from collections.abc import Iterable, Iterator, Mapping

from helmspoke_core.api import names
from helmspoke_core.api.base import Json
from helmspoke_core.api.release_set import Override
from helmspoke_helm.set_template.variables import (
    ClusterVariables,
    TemplateFault,
    has_variable,
    substitute,
    substitute_in_yaml,
)
from helmspoke_helm.values import merge


def with_overrides(
    template: Json, overrides: Iterable[Override], labels: Mapping[str, str]
) -> Json:
    """A template's spec, with the values and the chart version of the overrides that match."""
    template = dict(template)
    for override in overrides:
        if not override.cluster_selector.matches(labels):
            continue
        if override.values is not None:
            template["values"] = merge(template.get("values") or {}, override.values)
        if override.chart and (chart := template.get("chart")):
            version = {"version": override.chart.version}
            template["chart"] = chart | {"spec": chart["spec"] | version}
    return template


def child_spec(template: Json, set_name: str, cluster: ClusterVariables) -> Json:
    """A template's spec with variables and defaults filled in. Raises `TemplateFault`.

    The caller validates the result, because a variable's value may not fit its field.
    """
    spec = _substituted(template, cluster)
    spec["cluster"] = cluster.name
    spec.setdefault("releaseName", names.shorten(set_name, 53))
    for produced in spec.get("produces", ()):
        produced.setdefault("as", names.child_name(produced["name"], cluster.name))
    return spec


def _substituted(template: Json, cluster: ClusterVariables) -> Json:
    for entries, field in (("valuesFrom", "targetPath"), ("valuesRef", "under")):
        for entry in template.get(entries, ()):
            if has_variable(entry.get(field)):
                raise TemplateFault(
                    f"{field} holds a variable, which would decide what keys are set: write it out",
                    entry[field],
                )
    values = {"values": template["values"]} if "values" in template else {}
    bare, texts = copy.deepcopy(template | dict.fromkeys(values)), []
    for parent, field in _yaml_fields(bare):
        texts.append(substitute_in_yaml(parent[field], cluster, field))
        parent[field] = ""
    spec: Json = substitute(bare, cluster) | substitute(values, cluster, typed=True)
    for (parent, field), text in zip(_yaml_fields(spec), texts, strict=True):
        parent[field] = text
    return spec


def _yaml_fields(spec: Json) -> Iterator[tuple[Json, str]]:
    """The fields whose text is parsed as YAML later. Plain substitution could add keys there."""
    if "valuesYAML" in spec:
        yield spec, "valuesYAML"
    for renderer in spec.get("postRenderers", ()):
        for patch in renderer.get("kustomize", {}).get("patches", ()):
            yield patch, "patch"
