"""What a hub tells an agent about one release.

An assignment has two parts. `Desired` waits for the release's dependencies. `Controls` never
waits, so that a release can be suspended, or a credential rotated, at any time.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Annotated, NamedTuple, Self

from pydantic import Field

from helmspoke_core.api.actions import Uninstall as UninstallOptions
from helmspoke_core.api.base import Duration, Json, Model, Namespace
from helmspoke_core.api.kinds import Key
from helmspoke_core.api.release import ReleaseSpec, SourceKey
from helmspoke_core.api.sources import SOURCE_SPECS, SourceKind, SourceSpec
from helmspoke_core.digests import digest

# What, in a source's spec, says which revision is meant.
_SELECTING = ("url", "ref", "type", "endpoint", "bucketName", "prefix")


class Stamp(NamedTuple):
    """Tells one assignment from another: a digest of each part, and where `Desired` came from."""

    desired: str = ""
    controls: str = ""
    uid: str = ""
    generation: int = 0


class Source(Model):
    kind: SourceKind
    namespace: str
    name: str
    spec: Json

    @property
    def key(self) -> SourceKey:
        return SourceKey(self.kind, Key(self.namespace, self.name))

    @cached_property
    def parsed(self) -> SourceSpec:
        return SOURCE_SPECS[self.kind].model_validate(self.spec)


class HubInput(Model):
    """What the hub read for one entry of `valuesFrom`."""

    where: str
    content: str | None = Field(None, repr=False)
    """Base64. None: the entry is optional, and there was nothing to read."""
    secret: bool = False


class Desired(Model):
    spec: ReleaseSpec
    sources: tuple[Source, ...]
    """An optional source that doesn't exist is left out."""
    inputs: dict[int, HubInput]
    """By position in `valuesFrom`."""


class SourceSecrets(Model):
    """The credentials of one source that are kept on the hub."""

    address: str
    """Where they may be sent: an agent may still be on an older spec with another address."""
    roles: dict[str, dict[str, str]] = Field(repr=False)


class Controls(Model):
    suspend: bool = False
    requested_at: str | None = None
    force_at: str | None = None
    reset_at: str | None = None
    service_account: str | None = None
    """An account of `helmspoke_core.accounts`. None: the hub is of version 0.1, which says
    nothing both for the agent's own account and for no account."""
    credentials: dict[str, SourceSecrets] = Field(default_factory=dict)
    """By source, as in `GitRepository apps/platform`."""


class Removal(Model):
    """Enough to uninstall a release, even for an agent that has lost its assignment."""

    namespace: Namespace
    name: Annotated[str, Field(pattern=r"^[a-z0-9][-.a-z0-9]*$")]
    service_account: str | None = None
    timeout: Duration
    legacy_wait: bool = False
    options: UninstallOptions

    @classmethod
    def of(cls, spec: ReleaseSpec, release: Key, service_account: str | None) -> Self:
        return cls(
            **spec.helm_key(release)._asdict(),
            service_account=service_account,
            timeout=spec.uninstall.timeout or spec.timeout,
            legacy_wait=spec.wait_strategy.name == "legacy",
            options=spec.uninstall,
        )

    @property
    def helm_key(self) -> Key:
        return Key(self.namespace, self.name)


def selector_of(source: SourceKey, spec: Json, chart: str, version: str) -> str:
    """Changes when the address, ref or range is edited, which calls for a new resolution."""
    selecting = {name: spec.get(name) for name in _SELECTING}
    return digest([str(source), selecting, chart, version])[:16]


def address_of(spec: SourceSpec) -> str:
    return str(getattr(spec, "url", None) or getattr(spec, "endpoint", ""))


@dataclass(frozen=True, slots=True)
class Assign:
    """The documents stay as JSON here: an agent that can't read them fails only this release."""

    key: Key
    stamp: Stamp
    desired: bytes = field(repr=False)
    controls: bytes = field(repr=False)
    admitted: Mapping[str, str] = field(default_factory=dict)
    look: int = 0
    dependencies: Mapping[str, str] = field(default_factory=dict)
    """The spec's `dependencyPins`. They travel beside it, where an older agent skips them."""


@dataclass(frozen=True, slots=True)
class Uninstall:
    key: Key
    uid: str
    removal: bytes


@dataclass(frozen=True, slots=True)
class Forget:
    key: Key
    uid: str
    handover: bool = False


Order = Assign | Uninstall | Forget
