"""A set revision: a snapshot of a set's template and of everything that its members share.

Each child names its set revision. So a change to the template, or to a shared source or input,
reaches a child only when the rollout reaches the child's wave.
"""

import hashlib
import json
import operator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, Self

from pydantic import Field

from helmspoke_core.api.base import Json, Model
from helmspoke_core.api.kinds import HELM_RELEASE_SET, Key
from helmspoke_core.api.release import SourceKey, ValuesFrom
from helmspoke_core.api.release_set import Override, Template
from helmspoke_core.assignment import HubInput
from helmspoke_core.digests import canonical, digest, keyed_digest

LIVE_SOURCE_FIELDS = ("interval", "timeout", "suspend")
"""These fields of a source don't affect what is deployed, so no set revision includes them."""


class Blueprint(Model):
    """A set's template and overrides: what is needed to render the child for any cluster."""

    template: Template
    overrides: tuple[Override, ...] = ()

    @cached_property
    def digest(self) -> str:
        return digest(self.model_dump(mode="json"))


class CapturedInput(Model):
    """A shared `valuesFrom` input as it was read, and the releases that produced it."""

    input: HubInput
    producers: tuple[Key, ...] = ()


class SourcePin(Model):
    """The source revision, such as a commit, that all members use for one shared source."""

    source: SourceKey
    selector: str
    revision: str | None = None
    """None until a cluster has resolved it."""

    def continues(self, older: Self) -> bool:
        """Whether this is the same pin as `older`, or `older` was only not resolved yet."""
        same_source = (self.source, self.selector) == (older.source, older.selector)
        return same_source and older.revision in (self.revision, None)


class RevisionContents(Model):
    """Everything that a set revision fixes for its children."""

    blueprint: Blueprint
    sources: dict[str, Json | None] = Field(default_factory=dict)
    """Each spec. Empty for a source of another namespace; None for one that doesn't exist."""
    inputs: dict[str, CapturedInput] = Field(default_factory=dict, repr=False)
    pins: dict[str, SourcePin] = Field(default_factory=dict)
    dependencies: dict[str, str] = Field(default_factory=dict, exclude_if=operator.not_)
    """The versions that the first cluster chose for the chart's dependencies."""

    def continues(self, older: Self) -> bool:
        """Whether a cluster that runs `older` has nothing to change.

        That is true if the only differences are these: a pin has been resolved, an input has
        become shared, or an input has lost its last reader.
        """
        return (
            self.blueprint == older.blueprint
            and all(older.sources.get(name, spec) == spec for name, spec in self.sources.items())
            and all(older.dependencies.get(name, v) == v for name, v in self.dependencies.items())
            and all(older.inputs.get(name, each) == each for name, each in self.inputs.items())
            and all(pin.continues(older.pins.get(name, pin)) for name, pin in self.pins.items())
        )

    def with_pins_of(self, older: Self) -> Self:
        """A copy that takes from `older` each resolved pin whose selector is still the same."""
        earlier = {
            name: old
            for name, old in older.pins.items()
            if old.revision and name in self.pins and self.pins[name].selector == old.selector
        }
        return self.copy_with(pins=self.pins | earlier)

    def with_fan_ins_of(self, older: Self) -> Self:
        """A copy that takes from `older` each map of a set's outputs that both have."""
        shared = self.inputs.keys() & older.inputs.keys()
        fan_ins = (name for name in shared if name.startswith(f"{HELM_RELEASE_SET.name} "))
        return self.copy_with(inputs=self.inputs | {name: older.inputs[name] for name in fan_ins})


class _Document(Model):
    version: Literal[1] = 1
    seal: str
    """A keyed digest of the rest. It also keeps the id from being a plain hash of a Secret."""
    contents: RevisionContents


@dataclass(frozen=True, slots=True)
class SetRevision:
    """The contents of a set revision, with its ID and the JSON document that is stored."""

    id: str
    """A hash of the document, so that nobody can replace the document unnoticed."""
    contents: RevisionContents
    sealed: bool
    """Whether this installation made it for this namespace, and not a tenant or another hub."""
    document: bytes = field(repr=False)

    @classmethod
    def of(cls, contents: RevisionContents, owner: Key, digest_key: bytes) -> Self:
        stored = contents.model_dump(mode="json")
        seal = _seal(stored, owner, digest_key)
        document = canonical({"version": 1, "seal": seal, "contents": stored})
        return cls(id_of(document), contents, True, document)

    @classmethod
    def read(cls, document: bytes, owner: Key, digest_key: bytes) -> Self:
        """Parse a stored document. Raises `ValueError` unless it has a format that is known."""
        stored = _Document.model_validate(written := json.loads(document))
        sealed = stored.seal == _seal(written["contents"], owner, digest_key)
        return cls(id_of(document), stored.contents, sealed, document)


def id_of(document: bytes) -> str:
    return hashlib.sha256(document).hexdigest()[:20]


def _seal(stored: Json, owner: Key, digest_key: bytes) -> str:
    """A keyed digest of the stored JSON. Not of the model: a later version may add defaults."""
    return keyed_digest(digest_key, canonical([str(owner), stored]))


def input_name(entry: ValuesFrom, namespace: str) -> str:
    """The name of an input in a set revision. Entries that read the same thing share it."""
    parts = (entry.kind, entry.key(namespace), entry.output, entry.values_key, entry.optional)
    return " ".join(map(str, parts))
