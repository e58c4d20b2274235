"""Ways to post-render every object, each with the change that it names."""

import copy
from collections.abc import Callable
from typing import NamedTuple


class Change(NamedTuple):
    """Fields of a HelmRelease, and a function that does the same to one object."""

    spec: dict
    edit: Callable[[dict], None]

    def applied_to(self, body):
        self.edit(edited := copy.deepcopy(body))
        return edited


def _setting(field, **pairs):
    def edit(body):
        body["metadata"][field] = (body["metadata"].get(field) or {}) | pairs

    return edit


def _new_image(body):
    if body["kind"] == "Deployment":
        body["spec"]["template"]["spec"]["containers"][0]["image"] = "mirror/example:1.10"


def _together(*changes):
    def edit(body):
        for change in changes:
            change.edit(body)

    steps = [step for change in changes for step in change.spec.get("postRenderers", ())]
    return Change(changes[-1].spec | {"postRenderers": steps}, edit)


def kustomize(**step):
    return {"postRenderers": [{"kustomize": step}]}


def patching(patch, **target):
    return kustomize(patches=[{"patch": patch, "target": target or {"name": ".*"}}])


NOTHING = Change({}, lambda body: None)
CHANGES = {
    "merge patch": Change(
        patching("{kind: Any, metadata: {name: any, labels: {merged: 'yes'}}}"),
        _setting("labels", merged="yes"),
    ),
    "JSON patch": Change(
        patching("- {op: add, path: /metadata/annotations/added, value: 🚀}"),
        _setting("annotations", added="🚀"),
    ),
    "images": Change(
        kustomize(images=[{"name": "example", "newName": "mirror/example", "newTag": "1.10"}]),
        _new_image,
    ),
    "commonMetadata": Change(
        {"commonMetadata": {"labels": {"day": "2031-04-05", "n": "1e3"}}},
        _setting("labels", day="2031-04-05", n="1e3"),
    ),
}
CHANGES["everything"] = EVERYTHING = _together(*CHANGES.values())
