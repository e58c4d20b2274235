"""Checks each object by itself: its syntax, its kind, and what the API server would refuse."""

from helmspoke_cli.check.findings import Finding, finding_at
from helmspoke_cli.spec_files import Document, SpecFiles
from helmspoke_core.admission import problems_in
from helmspoke_core.api import kinds
from helmspoke_core.spelling import did_you_mean, nearest

OUR_KINDS = kinds.CUSTOM_KINDS | {k.name: k for k in (kinds.RELEASE_INSPECTION, kinds.RELEASE_PLAN)}
_KNOWN_KINDS = OUR_KINDS | kinds.DATA_KINDS
_OUR_GROUPS = {kind.group for kind in OUR_KINDS.values()}


def schema_problems(files: SpecFiles) -> list[Finding]:
    """The errors that need no look at other objects. Objects of other tools have none."""
    unreadable = [Finding(p.file, p.line, "error", p.message) for p in files.problems]
    return unreadable + [found for each in files.documents for found in problems_of(each)]


def is_known(document: Document) -> bool:
    """Whether it is exactly one of our kinds, a ConfigMap or a Secret."""
    kind = _KNOWN_KINDS.get(document.body["kind"])
    return kind is not None and kind.api_version == document.body["apiVersion"]


def problems_of(document: Document) -> list[Finding]:
    """The errors of one object."""
    if is_known(document):
        return [finding_at(document, *problem) for problem in problems_in(document.body)]
    version, name = document.body["apiVersion"], document.body["kind"]
    group = version.partition("/")[0]
    if group in _OUR_GROUPS or nearest(group, _OUR_GROUPS, cutoff=0.85):
        return [_wrong_type(document, name)]
    if group == version and name in OUR_KINDS:  # It has no group, so it is no other tool's kind.
        return [_wrong_type(document, name)]
    return []


def _wrong_type(document: Document, name: str) -> Finding:
    if kind := _KNOWN_KINDS.get(name):
        message = f"is not that of a {name}. Write {kind.api_version}"
        return finding_at(document, ["apiVersion"], message)
    remedy = did_you_mean(name, OUR_KINDS, f"Use one of {', '.join(kinds.CUSTOM_KINDS)}")
    return finding_at(document, ["kind"], f"Helmspoke has no such kind. {remedy}")
