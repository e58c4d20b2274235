"""Matches the objects of a manifest against the kustomize-style selectors of drift detection."""

import re
from collections.abc import Mapping

from helmspoke_core.api.actions import Selector
from helmspoke_core.api.base import Json
from helmspoke_core.faults import Fault, Reason
from helmspoke_helm.manifests import ObjectRef

_TERM = re.compile(
    r"\s*(?P<absent>!)?(?P<key>[\w./-]+)\s*"
    r"(?:(?P<operator>==?|!=)\s*(?P<value>[\w./-]*)|\s(?P<set>in|notin)\s*\((?P<values>[^)]*)\))?"
    r"\s*(?:,|$)"
)


def selects(selector: Selector, ref: ObjectRef, body: Json) -> bool:
    group, _, version = ref.api_version.rpartition("/")
    patterns = (
        (selector.group, group),
        (selector.version, version),
        (selector.kind, ref.kind),
        (selector.name, ref.name),
        (selector.namespace, ref.namespace),
    )
    return (
        all(_matches(pattern, text) for pattern, text in patterns if pattern)
        and labels_match(selector.label_selector, body["metadata"].get("labels") or {})
        and labels_match(selector.annotation_selector, body["metadata"].get("annotations") or {})
    )


def labels_match(selector: str, labels: Mapping[str, str]) -> bool:
    verdicts, position = [], 0
    while position < len(selector.rstrip()):
        if not (term := _TERM.match(selector, position)):
            raise _invalid(selector, "a label selector, such as `app=web,tier notin (db)`")
        position, value = term.end(), labels.get(term["key"])
        if term["operator"]:
            verdicts.append((value == term["value"]) != (term["operator"] == "!="))
        elif term["set"]:
            listed = value in {item.strip() for item in term["values"].split(",")}
            verdicts.append(listed == (term["set"] == "in"))
        else:
            verdicts.append((value is None) == bool(term["absent"]))
    return all(verdicts)


def _matches(pattern: str, text: str) -> bool:
    import re2  # It takes linear time for any pattern, and has the same syntax as kustomize.

    options = re2.Options()
    options.log_errors = False
    try:
        return re2.fullmatch(pattern, text, options) is not None
    except re2.error:
        raise _invalid(pattern, "a regular expression") from None


def _invalid(text: str, wanted: str) -> Fault:
    message = f"driftDetection.ignore has the target {text!r}, which must be {wanted}"
    return Fault(Reason.INVALID_SPEC, message)
