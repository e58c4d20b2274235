"""Checks a set's selectors and variables, and makes its children as the hub would."""

import re
from collections.abc import Iterator, Mapping, Sequence

from helmspoke_cli.check.findings import Finding, Severity, finding_at
from helmspoke_cli.check.inventory import Cluster, Entry, Inventory
from helmspoke_cli.check.releases import (
    ANY_CLUSTER,
    VARIABLE,
    Release,
    some_clusters,
    strings_in,
)
from helmspoke_core.admission import problems_in
from helmspoke_core.admission.problem import FieldPath
from helmspoke_core.api import names
from helmspoke_core.api.kinds import HELM_RELEASE, Key, Ref
from helmspoke_core.api.release_set import ClusterSelector, SetSpec
from helmspoke_core.faults import Fault
from helmspoke_core.spelling import did_you_mean, nearest
from helmspoke_helm.set_template.child import child_spec, with_overrides
from helmspoke_helm.set_template.variables import (
    ClusterVariables,
    MisplacedType,
    TemplateFault,
    UnsetVariable,
    Variable,
    WrongType,
    has_variable,
    substitute,
)
from helmspoke_helm.versions import Range

_TEMPLATE = ("spec", "template")
_LIKE_A_VARIABLE = re.compile(r"(?<!\$)\$\{(\s*\w{1,20})\.(name|labels|vars)\b")


class _AsWritten(Mapping[str, str]):
    """Labels or vars in which every key exists, and has its own variable as its value."""

    def __init__(self, group: str) -> None:
        self._group = group

    def __getitem__(self, key: str) -> str:
        if "|" in key:  # That begins a type.
            raise KeyError(key)
        return f"{VARIABLE}{self._group}.{key}}}"

    def __iter__(self) -> Iterator[str]:
        return iter(())

    def __len__(self) -> int:
        return 0


class _AnyCluster(ClusterVariables):
    """Variables whose values are not known, so that each fits whichever type it asks for."""

    def convert(self, variable: Variable) -> int | bool:
        return 0 if variable.type == "int" else False


_GENERIC = _AnyCluster(ANY_CLUSTER, _AsWritten("labels"), _AsWritten("vars"))


class CheckedSet:
    """A valid set, with its children and the findings about its own fields."""

    def __init__(self, entry: Entry, inventory: Inventory) -> None:
        self.entry = entry
        self.findings: list[Finding] = []
        self.children: list[Release] = []
        """One for each member that can have one. If there is none: the generic child."""
        self._inventory = inventory
        self._spec = SetSpec.model_validate(entry.body["spec"])
        self._failed: dict[tuple[FieldPath, str], list[str]] = {}
        clusters = inventory.clusters.values()
        self.members = [c for c in clusters if self._spec.cluster_selector.matches(c.labels)]
        if inventory.knows_clusters:
            self._check_selectors()
        self._check_near_variables()
        self.generic = generic = self._generic_child()
        """What all its children have in common. None if the template has a mistake."""
        if generic:
            self.children = list(filter(None, map(self._child_for, self.members))) or [generic]
        for child in self.children:
            child.family_size = len(self.members) or 1
        for (path, message), failed in self._failed.items():
            self._report(path, f"for {some_clusters(failed)}: {message}")

    def _report(self, path: FieldPath, message: str, severity: Severity = "error") -> None:
        self.findings.append(finding_at(self.entry.document, path, message, severity))

    def _check_selectors(self) -> None:
        clusters, if_missing = list(self._inventory.clusters.values()), self._inventory.if_missing
        if not self.members:
            remedy = _selector_remedy(self._spec.cluster_selector, clusters)
            message = f"matches no TargetCluster in the files. {remedy}"
            self._report(("spec", "clusterSelector"), message, if_missing)
            return
        left = self.members
        for index, wave in enumerate(self._spec.rollout.waves):
            selector = wave.cluster_selector
            if not any(selector.matches(cluster.labels) for cluster in left):
                taken = any(selector.matches(cluster.labels) for cluster in self.members)
                cause = "only clusters of earlier waves" if taken else "no cluster of this set"
                remedy = "Move the wave up" if taken else _selector_remedy(selector, self.members)
                message = f"matches {cause}, so wave {wave.name} blocks every rollout. {remedy}"
                path = ("spec", "rollout", "waves", index, "clusterSelector")
                self._report(path, message, if_missing)
            left = [cluster for cluster in left if not selector.matches(cluster.labels)]
        for index, override in enumerate(self._spec.overrides):
            if not any(override.cluster_selector.matches(c.labels) for c in self.members):
                remedy = _selector_remedy(override.cluster_selector, self.members)
                message = f"matches no cluster of this set, so it has no effect. {remedy}"
                self._report(("spec", "overrides", index, "clusterSelector"), message, "warning")

    def _check_near_variables(self) -> None:
        for path, text in strings_in(self.entry.body["spec"], ("spec",)):
            for found in _LIKE_A_VARIABLE.finditer(text):
                if nearest(found[1], ["cluster"], cutoff=0.8):
                    message = f"{found[0]}... is no variable, and stays as text"
                    self._report(path, f"{message}. Did you mean cluster?", "warning")

    def _generic_child(self) -> Release | None:
        """The child for any cluster, or None if a variable or an override's version is wrong."""
        try:
            for index, override in enumerate(self._spec.overrides):
                substitute(override.values, _GENERIC, typed=True)
                version = substitute(override.chart and override.chart.version, _GENERIC)
                if not has_variable(version) and (found := _version_problem(index, version)):
                    self._report(*found)
                    return None
            return self._render(_GENERIC, overridden=False)
        except TemplateFault as fault:
            self._report(self._path_of(fault), fault.message)
            return None

    def _child_for(self, cluster: Cluster) -> Release | None:
        namespace = self.entry.ref.key.namespace
        variables = ClusterVariables(cluster.name, cluster.labels, cluster.spec.vars)
        problems: list[tuple[FieldPath, str]]
        if cluster.spec.access_for(namespace) is None:
            problems = [(("spec", "clusterSelector"), no_access(namespace))]
        else:
            try:
                child = self._render(variables, overridden=True)
                problems = self._problems_of(child, variables)
            except TemplateFault as fault:
                problems = [(self._path_of(fault), _explain(fault, variables))]
        for problem in problems:
            self._failed.setdefault(problem, []).append(cluster.name)
        return None if problems else child

    def _render(self, cluster: ClusterVariables, *, overridden: bool) -> Release:
        template, key = self._spec.template, self.entry.ref.key
        overrides = self._spec.overrides if overridden else ()
        spec = with_overrides(template.spec, overrides, cluster.labels)
        return Release(
            Ref(HELM_RELEASE.name, Key(key.namespace, names.child_name(key.name, cluster.name))),
            child_spec(spec, key.name, cluster),
            substitute(template.metadata.as_json(), cluster)["annotations"],
            self.entry,
        )

    def _problems_of(
        self, child: Release, cluster: ClusterVariables
    ) -> list[tuple[FieldPath, str]]:
        metadata = substitute(self._spec.template.metadata.as_json(), cluster)
        body = HELM_RELEASE.body(child.ref.key, metadata, spec=child.spec)
        for index, override in reversed(list(enumerate(self._spec.overrides))):
            if override.chart and override.cluster_selector.matches(cluster.labels):
                if found := _version_problem(index, child.spec["chart"]["spec"]["version"]):
                    return [found]
                break
        return [((*_TEMPLATE, *path), message) for path, message in problems_in(body)]

    def _path_of(self, fault: TemplateFault) -> FieldPath:
        """The field that is the fault's text, or else the first that contains it."""
        strings = list(strings_in(self.entry.body["spec"], ("spec",)))
        if isinstance(fault, MisplacedType):  # The same variable may be right in another field.
            strings = [(p, s) for p, s in strings if s != fault.text or "values" not in p[:4]]
        exact = (
            [] if isinstance(fault, UnsetVariable) else [p for p, s in strings if s == fault.text]
        )
        inside = [path for path, text in strings if fault.text in text]
        refused = [path for path in exact if str(path[-1]) in (fault.text, "targetPath", "under")]
        return [*refused, *exact, *inside, _TEMPLATE][0]


def _version_problem(override: int, version: str | None) -> tuple[FieldPath, str] | None:
    """The field and the message, if an override's chart version is no version and no range."""
    try:
        if version:
            Range.parse(version)
    except Fault as fault:
        return ("spec", "overrides", override, "chart", "version"), fault.message
    return None


def no_access(namespace: str) -> str:
    """The message for a cluster that is closed to a namespace."""
    return f"namespace {namespace} may not deploy there. Add it to the cluster's spec.access"


def _explain(fault: TemplateFault, cluster: ClusterVariables) -> str:
    """The message for a fault, without the cluster's name, so that clusters can share it."""
    if isinstance(fault, WrongType):
        return f"{fault.problem}. Correct the cluster's {fault.field}"
    if not isinstance(fault, UnsetVariable):
        return fault.message
    labels = fault.group == "labels"
    own, other = (cluster.labels, cluster.vars) if labels else (cluster.vars, cluster.labels)
    add = f"Add {fault.key} to the cluster's {'metadata.labels' if labels else 'spec.vars'}"
    if fault.key in other:
        add = f"Did you mean {VARIABLE}{'vars' if labels else 'labels'}.{fault.key}}}?"
    return f"{fault.text} has no value. {did_you_mean(fault.key, own, add)}"


def _selector_remedy(selector: ClusterSelector, clusters: Sequence[Cluster]) -> str:
    """Name the label or the value that none of the clusters has."""
    values: dict[str, set[str]] = {}
    for cluster in clusters:
        for key, value in cluster.labels.items():
            values.setdefault(key, set()).add(value)
    wanted: list[tuple[str, Sequence[str]]] = [(k, [v]) for k, v in selector.match_labels.items()]
    wanted += [(e.key, e.values) for e in selector.match_expressions if not e.matches({})]
    remedy = "Correct the selector, or label a cluster"
    for key, allowed in wanted:
        if key not in values:
            return f"None has the label {key}. {did_you_mean(key, sorted(values), remedy)}"
        if allowed and values[key].isdisjoint(allowed):
            near = did_you_mean(allowed[0], sorted(values[key]), remedy)
            return f"None has {key}={allowed[0]}. {near}"
    return remedy
