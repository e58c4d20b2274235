"""Finds what Flux might still change in a manifest that was not read through a Kustomization."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import yaml

from helmspoke_cli.migrate.flux_fields import NO_SUBSTITUTION, marks_of
from helmspoke_cli.migrate.flux_findings import Doubt
from helmspoke_cli.migrate.plan import Notes, Severity
from helmspoke_core.api.base import Json
from helmspoke_core.phrases import list_some
from helmspoke_helm.values.documents import MalformedValues
from helmspoke_helm.values.events import events
from helmspoke_helm.values.parsing import is_merge_key
from helmspoke_helm.values.paths import Path, format_path

FROM_THE_ROOT = "name the repository's root instead, or migrate from the cluster"

_BUILT_BY = "kustomize.toolkit.fluxcd.io/name"
_VARIABLE = re.compile(r"\$\{#?([A-Za-z_]\w*)[-}:=/^,#%]")
_TWO_READINGS = re.compile(
    r"[yYnN]|yes|Yes|YES|no|No|NO|on|On|ON|off|Off|OFF|[0-9]{4}-[0-9]{1,2}-[0-9]{1,2}"
    r"( [0-9]{1,2}:[0-9]{1,2}:[0-9.]+)?"
)


def has_been_through_flux(body: Json) -> bool:
    """Whether it is from a cluster, or has the label that `flux build kustomization` adds."""
    return bool(body.get("status")) or _BUILT_BY in marks_of(body)


def note_encryption(body: Json, notes: Notes) -> None:
    if not body.get("status") and (body.get("sops") or "ENC[AES256_GCM," in json.dumps(body)):
        text = "it is encrypted: migrate from the cluster, or pipe in `sops decrypt`"
        notes.add(Severity.LEFT_OUT, ("sops",), text)


def settle_variables(body: Json, notes: Notes) -> Json:
    """The manifest as Flux most likely applies it, with a note if substitution could change it."""
    if body.get("status") or marks_of(body).get(NO_SUBSTITUTION) == "disabled":
        return body
    text = json.dumps({"metadata": body["metadata"], "spec": body.get("spec")})
    variable = _VARIABLE.search(text.replace("$$", " "))
    remedy = f"If no Kustomization substitutes here, pass --literal. If one does, {FROM_THE_ROOT}"
    if has_been_through_flux(body):
        if variable:
            said = (
                f"${{{variable[1]}}} is kept as text, because Flux has built this object. But "
                f"`flux build --dry-run` skips substituteFrom: if it is a variable, {FROM_THE_ROOT}"
            )
            notes.add(Severity.DIFFERS, ("spec",), said)
        return body
    if variable:
        said = f"${{{variable[1]}}} may be a variable that a Kustomization fills in. {remedy}"
        notes.add(Severity.SUSPENDED, ("spec",), said)
    if "$${" in text:
        said = f"each $$ is written as $, which is what Flux's substitution makes of it. {remedy}"
        notes.add(Severity.DIFFERS, ("spec",), said)
        return body | dict(json.loads(text.replace("$$", "$")))
    if "$$" in text:
        said = f"$$ is kept, but Flux's substitution would make it $. {remedy}"
        notes.add(Severity.DIFFERS, ("spec",), said)
    return body


def dialect_doubts(document: str) -> list[Doubt]:
    """A doubt if kustomize would read this valid document differently from kubectl.

    To kustomize, `on` is a string, a date is a timestamp, and a key wins over a later `<<`.
    """
    try:
        paths = [*dict.fromkeys(map(format_path, _two_readings(events(document, 1))))]
    except MalformedValues:  # It is JSON that is not YAML, and JSON has one reading.
        return []
    if not paths:
        return []
    listed = list_some(paths)
    text = (
        f"{listed}: read as kubectl does. Flux's kustomize reads words such as on and no, dates, "
        f"and keys above << differently. If a Kustomization applies this file, {FROM_THE_ROOT}"
    )
    return [Doubt(Severity.DIFFERS, text)]


@dataclass
class _Collection:
    """A map or list that is being read."""

    is_map: bool
    children: int = 0
    key: str = ""

    @property
    def step(self) -> str | int:
        return self.key if self.is_map else self.children - 1


def _two_readings(stream: Iterator[Any]) -> Iterator[Path]:
    open_: list[_Collection] = []
    for event in stream:
        if isinstance(event, yaml.CollectionEndEvent):
            open_.pop()
            continue
        is_late_merge = False
        if open_:
            parent = open_[-1]
            if parent.is_map and parent.children % 2 == 0:
                parent.key = getattr(event, "value", "")
                is_late_merge = parent.key == "<<" and parent.children > 0 and is_merge_key(event)
            parent.children += 1
        is_plain = isinstance(event, yaml.ScalarEvent) and not (event.style or event.tag)
        if is_late_merge or (is_plain and _TWO_READINGS.fullmatch(event.value)):
            yield tuple(each.step for each in open_)
        if isinstance(event, yaml.CollectionStartEvent):
            open_.append(_Collection(isinstance(event, yaml.MappingStartEvent)))
