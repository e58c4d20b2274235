"""Runs every check on some files."""

from dataclasses import dataclass

from helmspoke_cli.check import conflicts, syntax
from helmspoke_cli.check.findings import Finding
from helmspoke_cli.check.inventory import Inventory
from helmspoke_cli.check.lookup import Lookup
from helmspoke_cli.check.references import reference_mistakes
from helmspoke_cli.check.releases import Release, findings_of
from helmspoke_cli.check.sets import CheckedSet
from helmspoke_cli.spec_files import SpecFiles
from helmspoke_core.api.kinds import (
    DATA_KINDS,
    HELM_RELEASE,
    HELM_RELEASE_SET,
    SOURCE_KINDS,
    TARGET_CLUSTER,
)

_NOT_BUILT = (
    "this kustomization changes objects, and they were checked without its changes. "
    "Pipe `kustomize build` into `helmspoke check -f -`"
)


@dataclass(frozen=True, slots=True)
class Result:
    """What a check found, and what it covered."""

    findings: list[Finding]
    """By file and line."""
    checked: int
    """The objects of our kinds, with ConfigMaps and Secrets."""
    skipped: int
    """The objects of other kinds."""
    has_our_kinds: bool
    not_checked: list[str]
    """What could not be judged, each with the cause."""

    def count(self, severity: str) -> int:
        return sum(finding.severity == severity for finding in self.findings)


def check_files(files: SpecFiles, namespace: str, *, partial: bool) -> Result:
    """Check some files. `namespace` is for the objects that name none."""
    findings = [Finding(each.file, each.line, "error", each.message) for each in files.problems]
    findings += [Finding(file, 0, "warning", _NOT_BUILT) for file in files.kustomizations]
    # An object that could not be read may be the one that a reference names.
    inventory = Inventory(partial or bool(files.problems))
    for document in files.documents:
        findings += inventory.add(document, namespace)
    sets = [CheckedSet(e, inventory) for e in inventory.of_kind(HELM_RELEASE_SET.name) if e.valid]
    releases = [
        Release(entry.ref, entry.body["spec"], entry.annotations, entry)
        for entry in inventory.of_kind(HELM_RELEASE.name)
        if entry.valid
    ]
    for each in sets:
        findings += each.findings
        releases += each.children
    findings += _release_findings(releases, Lookup(inventory, releases, sets))
    for entry in inventory.entries.values():
        if entry.valid and entry.ref.kind in SOURCE_KINDS:
            findings += syntax.source_findings(entry)
    return Result(
        sorted(dict.fromkeys(findings), key=lambda finding: (finding.file, finding.line)),
        checked=len(files.documents) - inventory.skipped,
        skipped=inventory.skipped,
        has_our_kinds=any(ref.kind not in DATA_KINDS for ref in inventory.entries),
        not_checked=_not_checked(inventory, releases),
    )


def _release_findings(releases: list[Release], lookup: Lookup) -> list[Finding]:
    mistakes = [*conflicts.claimed_twice(releases, lookup), *conflicts.cycles(lookup)]
    for release in releases:
        mistakes += [*syntax.syntax_mistakes(release), *reference_mistakes(release, lookup)]
    return list(findings_of(mistakes))


def _not_checked(inventory: Inventory, releases: list[Release]) -> list[str]:
    gaps = []
    if releases and not inventory.knows_clusters:
        some = inventory.of_kind(TARGET_CLUSTER.name)
        cause = "a TargetCluster has errors" if some else "the files have no TargetCluster"
        gaps.append(f"cluster names, access, selectors and the values of variables, as {cause}")
    return gaps
