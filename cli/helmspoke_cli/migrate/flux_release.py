"""Converts one Flux HelmRelease to a Helmspoke HelmRelease that behaves the same."""

import copy
from collections.abc import Mapping
from dataclasses import dataclass, field

from helmspoke_cli.migrate.flux_collection import FluxObjects
from helmspoke_cli.migrate.flux_fields import (
    drop_unverifiable,
    fit,
    is_patch,
    is_valid,
    own_metadata,
    section,
)
from helmspoke_cli.migrate.flux_findings import Identity
from helmspoke_cli.migrate.flux_precedence import effective_entries
from helmspoke_cli.migrate.flux_unbuilt import FROM_THE_ROOT
from helmspoke_cli.migrate.plan import ClusterFlags, Notes, Severity, inline_values
from helmspoke_cli.yaml_text import dump
from helmspoke_core.api.base import Json
from helmspoke_core.api.kinds import Key
from helmspoke_core.api.release import ReleaseSpec, SourceKey
from helmspoke_core.api.sources import Location

_CHART = ("spec", "chart", "spec")


@dataclass(frozen=True, slots=True)
class FluxOptions:
    """The flags of `migrate flux`, which supply what Flux's objects don't say."""

    cluster: str | None = None
    remotes: Mapping[str, str] = field(default_factory=dict)
    """The cluster that each `kubeConfig` Secret or ConfigMap stands for."""
    location: Location | None = None
    suffix: str = ""
    rehearse: bool = False
    cluster_flags: ClusterFlags = field(default_factory=ClusterFlags)
    literal: bool = False
    """Whether `${...}` and `$$` are plain text in manifests that were not read through Flux."""


@dataclass
class ConvertedRelease:
    """A Flux HelmRelease during conversion. Its `spec` is empty if it can't be converted.

    It keeps Flux's names until it is written. Only then is the suffix added to its references.
    """

    key: Key
    notes: Notes
    metadata: Json
    spec: Json = field(default_factory=dict)
    remote: bool = False
    """Whether Flux deploys it to a cluster other than the one that Flux runs in."""
    dependencies: list[Key] = field(default_factory=list)
    """They are set even if it can't be converted, because it then still needs them under Flux."""

    @property
    def target_namespace(self) -> str:
        return str(self.spec.get("targetNamespace", self.key.namespace))

    @property
    def source_ref(self) -> Json:
        return section(self.spec, "chartRef") or section(self.spec, "chart", "spec", "sourceRef")

    @property
    def source(self) -> SourceKey:
        return SourceKey(self.source_ref["kind"], _key(self.source_ref, self.key))

    @property
    def can_migrate(self) -> bool:
        """Whether it can be cut over now."""
        return not self.notes.has(Severity.SUSPENDED, Severity.LEFT_OUT)


def _key(reference: Json, holder: Key) -> Key:
    return Key(str(reference.get("namespace") or holder.namespace), str(reference.get("name")))


def convert_release(
    key: Key, found: FluxObjects, options: FluxOptions, about: Mapping[Identity, Notes]
) -> ConvertedRelease:
    """Convert a release. `about` has the notes so far on each object, and the release's grow."""
    body, notes = found["HelmRelease", key], about["HelmRelease", key]
    metadata = own_metadata(body, key.name + options.suffix, key.namespace, notes)
    spec = copy.deepcopy(section(body, "spec"))
    release = ConvertedRelease(key, notes, metadata, remote=bool(spec.get("kubeConfig")))
    release.dependencies = [_key(section(entry), key) for entry in _items(spec, "dependsOn")]
    if is_patch(body):
        text = f"it names no source of a chart. If it is a patch of kustomize's, {FROM_THE_ROOT}"
        notes.add(Severity.LEFT_OUT, ("spec",), text)
        return release
    _note_state(body, notes)
    cluster = _cluster(spec, options, notes)
    storage = spec.pop("storageNamespace", None) or key.namespace
    _inline_chart(spec, key, found, about)
    _modernise(spec)
    _settle_chart(spec, notes)
    _carry_defaults(spec)
    spec = {"cluster": cluster, **fit(ReleaseSpec, spec, notes)}
    if notes.has(Severity.LEFT_OUT) or not is_valid(ReleaseSpec, spec, notes):
        return release

    helm = ReleaseSpec.model_validate(spec).helm_key(key)
    if storage != helm.namespace:
        text = f"adoption moves Helm's history from namespace {storage} to {helm.namespace}"
        notes.add(Severity.DIFFERS, ("spec", "storageNamespace"), text)
    if spec.get("suspend"):
        notes.add(
            Severity.SUSPENDED, ("spec", "suspend"), "it is suspended under Flux, so here too"
        )
    values = spec.pop("values", {})
    if entries := effective_entries(spec.pop("valuesFrom", ()), values, notes):
        spec["valuesFrom"] = entries
    if not notes.has(Severity.LEFT_OUT):
        head = {"cluster": cluster, "releaseName": helm.name, "adopt": True}
        release.spec = head | spec | inline_values(values)
    return release


def _note_state(body: Json, notes: Notes) -> None:
    """Add a note unless Flux has deployed this spec: adoption would then install or upgrade."""
    if body["metadata"].get("deletionTimestamp"):
        notes.add(Severity.LEFT_OUT, (), "Flux is deleting it")
    for condition in map(section, _items(section(body, "status"), "conditions")):
        if condition.get("type") == "Ready" and condition.get("status") != "True":
            text = (
                f"it is not Ready under Flux ({condition.get('reason')}), so adoption may run "
                "Helm: fix it there, and run this again"
            )
            notes.add(Severity.SUSPENDED, ("status",), text)


def _cluster(spec: Json, options: FluxOptions, notes: Notes) -> str | None:
    if not (config := spec.pop("kubeConfig", None)):
        if not options.cluster:
            text = "name the TargetCluster that Flux runs in with --cluster"
            notes.add(Severity.LEFT_OUT, ("spec", "cluster"), text)
        return options.cluster
    name = str((section(config, "secretRef") or section(config, "configMapRef")).get("name"))
    if name not in options.remotes:
        text = f"enrol that cluster with `helmspoke cluster add`, and pass --remote {name}=CLUSTER"
        notes.add(Severity.LEFT_OUT, ("spec", "kubeConfig"), text)
    return options.remotes.get(name)


def _inline_chart(
    spec: Json, key: Key, found: FluxObjects, about: Mapping[Identity, Notes]
) -> None:
    """Replace a `chartRef` to a HelmChart by the equivalent `chart.spec`."""
    ref, notes = section(spec, "chartRef"), about["HelmRelease", key]
    if ref and spec.get("chart"):
        notes.add(Severity.LEFT_OUT, ("spec",), "it has both chart and chartRef: remove one")
    elif ref.get("kind") == "HelmChart":
        chart_key = _key(ref, key)
        chart = copy.deepcopy(section(found.get(("HelmChart", chart_key)), "spec"))
        if not chart:
            text = f"HelmChart {chart_key} is not in the input: add it"
            notes.add(Severity.LEFT_OUT, ("spec", "chartRef"), text)
            return
        for note in about["HelmChart", chart_key].entries:
            notes.add(note.severity, ("spec", "chartRef"), f"{note.subject}: {note.text}")
        if chart.pop("suspend", False):
            text = f"HelmChart {chart_key} is suspended: set the version that is deployed"
            notes.add(Severity.SUSPENDED, ("spec", "chartRef"), text)
        if chart_key.namespace != key.namespace:
            section(chart, "sourceRef")["namespace"] = chart_key.namespace
        del spec["chartRef"]
        spec["chart"] = {"spec": chart}
    elif ref and ref.get("kind") != "OCIRepository":
        text = (
            f"a chart can't come from a {ref.get('kind')}: name an OCIRepository or a HelmChart, "
            "or use chart.spec"
        )
        notes.add(Severity.LEFT_OUT, ("spec", "chartRef"), text)


def _modernise(spec: Json) -> None:
    """Replace fields of Flux's beta versions by their successors."""
    chart = section(spec, "chart", "spec")
    if first := chart.pop("valuesFile", None):
        chart["valuesFiles"] = [first, *_items(chart, "valuesFiles")]
    for renderer in _items(spec, "postRenderers"):
        kustomize = section(renderer, "kustomize")
        merges = [{"patch": dump(patch)} for patch in _items(kustomize, "patchesStrategicMerge")]
        edits = [
            {"patch": dump(entry.get("patch")), "target": entry.get("target")}
            for entry in map(section, _items(kustomize, "patchesJson6902"))
        ]
        if merges or edits:  # In the order in which kustomize applied them.
            kustomize["patches"] = [*merges, *_items(kustomize, "patches"), *edits]
            kustomize.pop("patchesStrategicMerge", None)
            kustomize.pop("patchesJson6902", None)


def _items(parent: Json, name: str) -> list[object]:
    value = parent.get(name)
    return value if isinstance(value, list) else [value] if value else []


def _settle_chart(spec: Json, notes: Notes) -> None:
    chart = section(spec, "chart", "spec")
    ref = section(spec, "chartRef") or section(chart, "sourceRef")
    ref.pop("apiVersion", None)
    strategy = chart.pop("reconcileStrategy", None)
    if ref.get("kind") not in ("GitRepository", "Bucket"):
        drop_unverifiable(chart, notes, _CHART)
        return
    chart.pop("version", None)  # Flux reads a version only in a HelmRepository.
    if chart.pop("verify", None):
        text = "dropped: it applies only to an OCI HelmRepository; set verify on a GitRepository"
        notes.add(Severity.DIFFERS, (*_CHART, "verify"), text)
    if strategy != "Revision":
        text = (
            "any change to the chart now upgrades it; Flux waited for a new version in Chart.yaml"
        )
        notes.add(Severity.DIFFERS, (*_CHART, "reconcileStrategy"), text)


def _carry_defaults(spec: Json) -> None:
    """Write Flux's defaults into the spec, where Helmspoke's defaults differ."""
    for name in ("install", "upgrade"):
        action = spec[name] = spec.get(name) or {}
        if not isinstance(action, dict):
            continue
        action["takeOwnership"] = not action.pop("disableTakeOwnership", False)
        action["disableOpenAPIValidation"] = action.get("disableOpenAPIValidation") or False
        if section(action, "strategy").get("name") != "RetryOnFailure":
            action["remediation"] = action.get("remediation") or {"retries": 0}
