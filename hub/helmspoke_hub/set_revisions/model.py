"""A revision of a set: its template, and all that its clusters share, as they were at one time.

A child names its revision, so a change to any of these reaches it only when its wave does.
"""

import hashlib
import json
import operator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, Self

from pydantic import Field

from helmspoke_core.api.base import Json, Model
from helmspoke_core.api.kinds import Key
from helmspoke_core.api.release import SourceKey, ValuesFrom
from helmspoke_core.api.release_set import Override, Template
from helmspoke_core.assignment import HubInput
from helmspoke_core.digests import canonical, digest, keyed_digest

LIVE_SOURCE_FIELDS = ("interval", "timeout", "suspend")
"""They say nothing of what is deployed, so no revision holds them."""


class Blueprint(Model):
    """What makes a child, given a cluster."""

    template: Template
    overrides: tuple[Override, ...] = ()

    @cached_property
    def digest(self) -> str:
        return digest(self.model_dump(mode="json"))


class HeldInput(Model):
    input: HubInput
    producers: tuple[Key, ...] = ()


class Pinned(Model):
    source: SourceKey
    selector: str
    revision: str | None = None
    """None until a cluster has resolved it."""


class Contents(Model):
    blueprint: Blueprint
    sources: dict[str, Json | None] = Field(default_factory=dict)
    """Each spec. Empty for a source of another namespace; None for one that doesn't exist."""
    inputs: dict[str, HeldInput] = Field(default_factory=dict, repr=False)
    pins: dict[str, Pinned] = Field(default_factory=dict)
    dependencies: dict[str, str] = Field(default_factory=dict, exclude_if=operator.not_)
    """The versions that the first cluster chose for the chart's dependencies."""

    def continues(self, older: Self) -> bool:
        """Whether a cluster that runs `older` has nothing to change.

        So it is when a pin has been resolved, or when an input has begun to be shared, or has
        lost its last reader.
        """
        return (
            self.blueprint == older.blueprint
            and all(older.sources.get(name, spec) == spec for name, spec in self.sources.items())
            and all(older.dependencies.get(name, v) == v for name, v in self.dependencies.items())
            and all(older.inputs.get(name, held) == held for name, held in self.inputs.items())
            and all(
                older.pins.get(name, pin) in (pin, pin.model_copy(update={"revision": None}))
                for name, pin in self.pins.items()
            )
        )

    def pinned_as(self, older: Self) -> Self:
        """With each pin that has only moved put back to where `older` has it."""
        back = {
            name: old
            for name, old in older.pins.items()
            if old.revision and name in self.pins and self.pins[name].selector == old.selector
        }
        return self.model_copy(update={"pins": self.pins | back})


class _Document(Model):
    version: Literal[1] = 1
    seal: str
    """A keyed digest of the rest. It also keeps the id from being a plain hash of a Secret."""
    contents: Contents


@dataclass(frozen=True, slots=True)
class Revision:
    id: str
    """A hash of the document, so that nobody can put another in its place."""
    contents: Contents
    sealed: bool
    """Made by this installation for this namespace, and not by a tenant or another hub."""
    document: bytes = field(repr=False)

    @classmethod
    def of(cls, contents: Contents, owner: Key, digest_key: bytes) -> Self:
        stored = contents.model_dump(mode="json")
        seal = _seal(stored, owner, digest_key)
        document = canonical({"version": 1, "seal": seal, "contents": stored})
        return cls(id_of(document), contents, True, document)

    @classmethod
    def read(cls, document: bytes, owner: Key, digest_key: bytes) -> Self:
        """Raises `ValueError` for what is not a revision of a version that this hub knows."""
        stored = _Document.model_validate(written := json.loads(document))
        sealed = stored.seal == _seal(written["contents"], owner, digest_key)
        return cls(id_of(document), stored.contents, sealed, document)


def id_of(document: bytes) -> str:
    return hashlib.sha256(document).hexdigest()[:20]


def _seal(stored: Json, owner: Key, digest_key: bytes) -> str:
    """Over what was written, and not over the model, to which a later release may add defaults."""
    return keyed_digest(digest_key, canonical([str(owner), stored]))


def input_name(entry: ValuesFrom, namespace: str) -> str:
    """The same for all entries that read the same thing."""
    parts = (entry.kind, entry.key(namespace), entry.output, entry.values_key, entry.optional)
    return " ".join(map(str, parts))
