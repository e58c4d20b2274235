"""A Kustomization's `postBuild`: fills in its variables, and keeps track of the unknown ones.

A value is unknown if it is encrypted, or is only in the cluster. A placeholder stands for it. That
passes through nested Kustomizations as the value would, and so marks every object that it reaches.
"""

import base64
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from helmspoke_cli.migrate.envsubst import Reference, Resolver, expand
from helmspoke_cli.migrate.flux_fields import section
from helmspoke_cli.migrate.flux_findings import Doubt, Identity
from helmspoke_cli.migrate.plan import Severity
from helmspoke_cli.migrate.repository.tracing import items
from helmspoke_core.api.base import Json
from helmspoke_core.api.kinds import Key

ENCRYPTED = "ENC[AES256_GCM,"

_PLACEHOLDER = re.compile("helmspokeunknown([0-9a-f]+)z")


def _placeholder(text: str, name: str, cause: str) -> str:
    return f"helmspokeunknown{json.dumps([text, name, cause]).encode().hex()}z"


def _meaning(placeholder: re.Match[str]) -> list[str]:
    return list(json.loads(bytes.fromhex(placeholder[1])))


def restore(body: Any) -> tuple[Any, list[Doubt]]:
    """A tree with each unknown variable as it was written, and a doubt for each."""
    doubts = []

    def original(placeholder: re.Match[str]) -> str:
        text, name, cause = _meaning(placeholder)
        said = f"{text} is not filled in, as {cause}: pass --var {name}=VALUE, or edit the spec"
        doubts.append(Doubt(Severity.SUSPENDED, said))
        return json.dumps(text)[1:-1]

    return json.loads(_PLACEHOLDER.sub(original, json.dumps(body))), doubts


@dataclass(frozen=True, slots=True)
class _Value:
    text: str
    holder: str = ""
    """The ConfigMap or Secret that has it."""
    overridable_by: str = ""
    """A later ConfigMap or Secret that is not in the files."""


@dataclass
class Variables:
    """The variables of one Kustomization."""

    values: dict[str, _Value] = field(default_factory=dict)
    absent: dict[str, bool] = field(default_factory=dict)
    """The `substituteFrom` objects that are not in the files, and whether each is optional."""
    active: bool = False
    """Flux substitutes nothing, not even `$$` or a default, unless there is a variable."""

    @classmethod
    def of(
        cls, spec: Json, namespace: str, objects: Mapping[Identity, Json], given: Mapping[str, str]
    ) -> "Variables":
        """`objects` are those that the cluster has so far. `given` are the user's `--var`s."""
        variables, post_build = cls(), section(spec, "postBuild")
        for ref in map(section, items(post_build.get("substituteFrom"))):
            kind, key = str(ref.get("kind")), Key(namespace, str(ref.get("name")))
            holder = f"{kind} {key}"
            if (kind, key) in objects:
                data = _data(objects[kind, key])
                variables.values |= {name: _Value(text, holder) for name, text in data.items()}
                continue
            variables.absent[holder] = bool(ref.get("optional"))
            for name, value in variables.values.items():
                variables.values[name] = _Value(value.text, value.holder, holder)
        if post_build.get("substituteFrom"):
            variables.values |= {name: _Value(text) for name, text in given.items()}
        for name, text in section(post_build, "substitute").items():
            is_given = name in given and _text(text).startswith(ENCRYPTED)
            variables.values[name] = _Value(given[name] if is_given else _text(text))
        always = post_build.get("substituteStrategy") == "Always"
        variables.active = bool(variables.values or variables.absent or always)
        return variables

    def substitute(self, text: str) -> tuple[str, list[Doubt]]:
        """Raises `BadSubstitution`."""
        doubts: list[Doubt] = []

        def resolve(reference: Reference) -> str:
            if reference.name not in self.values:
                return self._unset(reference, doubts) or reference.apply("", resolve)
            name, value = reference.name, self.values[reference.name]
            if value.text.startswith(ENCRYPTED):
                return _placeholder(reference.text, name, f"{value.holder or 'it'} is encrypted")
            if value.holder.startswith("Secret") and not _PLACEHOLDER.search(value.text):
                said = f"the spec now holds the value of {name} from {value.holder}, as plain text"
                doubts.append(Doubt(Severity.DIFFERS, said))
            if value.overridable_by:
                said = (
                    f"variables are from {value.holder}, but {value.overridable_by} is not in the "
                    "files and could override them: if it does, pass --var"
                )
                doubts.append(Doubt(Severity.DIFFERS, said))
            return _apply(reference, value.text.replace("\n", ""), resolve)

        return (expand(text, resolve) if self.active else text), doubts

    def _unset(self, reference: Reference, doubts: list[Doubt]) -> str:
        """A placeholder for a variable that no file sets, or else an empty string."""
        name, holders = reference.name, " or ".join(self.absent)
        if not self.absent:
            if not reference.has_default:
                said = (
                    f"nothing sets {reference.text}, so it is written as Flux writes it: empty. "
                    "With strict substitution, Flux applies nothing instead"
                )
                doubts.append(Doubt(Severity.DIFFERS, said))
            return ""
        cause = f"it may be set by {holders}, which the files don't have"
        if not reference.has_default:
            return _placeholder(reference.text, name, cause)
        severity = Severity.DIFFERS if all(self.absent.values()) else Severity.SUSPENDED
        said = f"{reference.text} got its default, but {cause}: pass --var {name}=VALUE, or {name}="
        doubts.append(Doubt(severity, said))
        return ""


def _apply(reference: Reference, value: str, resolve: Resolver) -> str:
    """An operator can't work on a placeholder, so its result is unknown too."""
    if reference.operator and not reference.has_default:
        nested = [resolve(each) for each in reference.arguments if isinstance(each, Reference)]
        if unknown := _PLACEHOLDER.search(" ".join([value, *nested])):
            return _placeholder(reference.text, *_meaning(unknown)[1:])
    return reference.apply(value, resolve)


def _data(body: Json) -> dict[str, str]:
    data = {name: _text(text) for name, text in section(body, "data").items()}
    if body["kind"] == "Secret":
        data = {name: decoded(text) for name, text in data.items()}
        data |= {name: _text(text) for name, text in section(body, "stringData").items()}
    return data


def decoded(text: str) -> str:
    """A value of a Secret's `data`. One that is encrypted or unknown stays as it is."""
    if _PLACEHOLDER.search(text):
        return text
    try:
        return base64.b64decode("".join(text.split()), validate=True).decode(errors="replace")
    except ValueError:
        return text


def _text(value: object) -> str:
    return value if isinstance(value, str) else "" if value is None else json.dumps(value)
