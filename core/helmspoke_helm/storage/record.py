"""One revision of a Helm release, in the format that Helm 3 and 4 share."""

import base64
import gzip
import json
from collections.abc import AsyncIterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import Annotated, Any, NamedTuple, Protocol, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

from helmspoke_core.api.base import Json
from helmspoke_core.api.kinds import Key
from helmspoke_core.faults import Fault, Reason
from helmspoke_core.unpacking import GZIP_MAGIC, TooLarge, check_size, unpack_json
from helmspoke_helm.storage import DEFAULT_MAX_SIZE

RECORD_TYPE = "helm.sh/release.v1"


def parse_time(text: str | None) -> datetime | None:
    """Helm writes "never" as an empty string, as the year 1, or not at all."""
    if not text or text.startswith("0001"):
        return None
    return datetime.fromisoformat(text).astimezone(UTC)


_Time = Annotated[str | None, AfterValidator(parse_time)]
_Word = Annotated[str, Field(max_length=1024)]


class _Shape(BaseModel):
    """The parts of a record that the agent reads. Whoever may write a Secret can write one."""

    model_config = ConfigDict(strict=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _is_spelt_exactly(cls, fields: Any) -> Any:
        """Helm would read `Manifest` as `manifest`, and so act on what the agent hasn't seen."""
        if isinstance(fields, dict) and (others := fields.keys() - cls.model_fields.keys()):
            known = {name.casefold() for name in cls.model_fields}
            if not known.isdisjoint(map(str.casefold, others)):
                raise ValueError("a field is spelt in another case")
        return fields


def _without_repeats(pairs: list[tuple[str, Any]]) -> Json:
    """Helm would merge the two values of a repeated key."""
    if len(fields := dict(pairs)) < len(pairs):
        raise ValueError("a key is repeated")
    return fields


class _Info(_Shape):
    status: Annotated[_Word, Field(min_length=1)]
    first_deployed: _Time = None
    last_deployed: _Time = None
    deleted: _Time = None


class _Metadata(_Shape):
    name: _Word = ""
    version: _Word = ""
    appVersion: _Word = ""


class _File(_Shape):
    name: str
    data: str | None


class _Chart(_Shape):
    metadata: _Metadata | None = None
    templates: list[_File] | None = None
    files: list[_File] | None = None


class _HookRun(_Shape):
    started_at: _Time = None
    completed_at: _Time = None
    phase: _Word = ""


class _Hook(_Shape):
    name: _Word = ""
    manifest: str = ""
    events: list[str] = Field(default_factory=list)
    last_run: _HookRun = Field(default_factory=_HookRun)


class _Release(_Shape):
    name: Annotated[_Word, Field(min_length=1)]
    namespace: _Word = ""
    version: Annotated[int, Field(gt=0, lt=2**31)]
    info: _Info
    chart: _Chart = Field(default_factory=_Chart)
    config: Json | None = None
    manifest: str = ""
    hooks: list[_Hook] | None = None


class RecordTooLarge(Fault, TooLarge):
    """A record that is over the size that it was read with."""


class Place(NamedTuple):
    """Where a release's history is kept."""

    driver: str
    namespace: str

    def __str__(self) -> str:
        return f"the {self.driver} driver in namespace {self.namespace}"


@dataclass(frozen=True, slots=True)
class Record:
    body: Json = field(repr=False)
    labels: Mapping[str, str]
    """Those that `--labels` set."""
    resource_version: int = 0
    """That of the object which holds it, if one does."""
    size: int = 0
    """Of its JSON text, in bytes."""
    filed_as: str = ""
    """The status by which its driver finds it. Only an edit makes that differ from its own."""

    @classmethod
    def decode(
        cls,
        where: str,
        packed: str | bytes,
        labels: Mapping[str, str],
        resource_version: int = 0,
        max_size: int = DEFAULT_MAX_SIZE,
    ) -> Self:
        try:
            text = base64.b64decode(packed)
            if text.startswith(GZIP_MAGIC):
                text = unpack_json(text, max_size)
            else:
                check_size(text, max_size)
            _Release.model_validate(body := json.loads(text, object_pairs_hook=_without_repeats))
        except TooLarge:
            raise RecordTooLarge(
                Reason.STATE_ERROR,
                f"Helm's record {where} is too large to read (--max-record-size={max_size}): "
                "delete it, or raise that flag on the agent",
            ) from None
        except (ValueError, OverflowError, RecursionError):
            message = f"Helm's record {where} is damaged: restore or delete it"
            raise Fault(Reason.STATE_ERROR, message) from None
        return cls(body, labels, resource_version, len(text))

    def encode(self) -> str:
        return base64.b64encode(gzip.compress(json.dumps(self.body).encode())).decode()

    def as_failed(self, description: str) -> Self:
        info = {**self.body["info"], "status": "failed", "description": description}
        info.pop("deleted", None)
        return replace(self, body={**self.body, "info": info})

    def with_content(self, manifest: str, hooks: list[Json]) -> Self:
        if (manifest, hooks) == (self.manifest, self.hooks):
            return self
        return replace(self, body={**self.body, "manifest": manifest, "hooks": hooks})

    @property
    def key(self) -> Key:
        """The release's name, and the namespace of its objects."""
        return Key(self.body.get("namespace", ""), self.body["name"])

    @property
    def storage_name(self) -> str:
        return storage_name(self.body["name"], self.revision)

    @property
    def revision(self) -> int:
        return int(self.body["version"])

    @property
    def status(self) -> str:
        return str(self.body["info"]["status"])

    @property
    def may_be_deployed(self) -> bool:
        return "deployed" in (self.status, self.filed_as)

    @property
    def description(self) -> str:
        return str(self.body["info"].get("description", ""))

    @property
    def chart(self) -> Json:
        return dict(self.body.get("chart", {}).get("metadata") or {})

    @property
    def config(self) -> Json:
        return self.body.get("config") or {}

    @property
    def manifest(self) -> str:
        return str(self.body.get("manifest", ""))

    @property
    def hooks(self) -> list[Json]:
        return self.body.get("hooks") or []

    @property
    def hook_contents(self) -> list[tuple[str, list[str]]]:
        """What each hook creates, and when: all that stays the same when it runs."""
        return sorted((hook.get("manifest", ""), hook.get("events", [])) for hook in self.hooks)

    @property
    def server_side(self) -> bool:
        return self.body.get("apply_method") == "ssa"

    def time(self, name: str) -> datetime | None:
        """`first_deployed`, `last_deployed` or `deleted`."""
        return parse_time(self.body["info"].get(name))


def is_installed(history: Sequence[Record]) -> bool:
    """Whether a history, newest first, is that of a release that exists."""
    return bool(history) and history[0].status != "uninstalled"


def storage_name(release: str, revision: int) -> str:
    return f"sh.helm.release.v1.{release}.v{revision}"


class Stored(NamedTuple):
    """A record as its driver keeps it, with what can be known without decoding it."""

    where: str
    name: str
    packed: str | bytes
    labels: Mapping[str, str]
    revision: int
    status: str
    resource_version: int = 0


class Storage(Protocol):
    """One driver. A failure is always an error, never an empty history."""

    def stored(self, namespace: str, name: str) -> AsyncIterator[Stored]:
        """A release's records in any order, fetched a few at a time."""

    async def put(self, namespace: str, record: Record) -> None:
        """Create the record, or overwrite it."""

    async def delete(self, namespace: str, record: Record) -> None: ...

    def takes_labels(self, record_name: str) -> bool:
        """Whether a record of this name can carry `--labels`."""
