"""The record of one Helm revision, in the format that Helm 3 and Helm 4 share."""

import base64
import json
from collections.abc import AsyncIterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import Annotated, Any, NamedTuple, Protocol, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

from helmspoke_core.api.base import Json
from helmspoke_core.api.kinds import Key
from helmspoke_core.faults import Fault, Reason
from helmspoke_core.unpacking import GZIP_MAGIC, TooLarge, check_size, pack_json, unpack_json
from helmspoke_helm.folding import LARGE, Folded
from helmspoke_helm.storage import DEFAULT_MAX_SIZE
from helmspoke_helm.storage.recorded_chart import PackedChart, content_digest

RECORD_TYPE = "helm.sh/release.v1"


def parse_time(text: str | None) -> datetime | None:
    """A time in a record, or None. Helm writes "never" as an empty string, the year 1 or null."""
    if not text or text.startswith("0001"):
        return None
    return datetime.fromisoformat(text).astimezone(UTC)


_Time = Annotated[str | None, AfterValidator(parse_time)]
_ShortText = Annotated[str, Field(max_length=1024)]


class _Validated(BaseModel):
    """The base of the models that validate the parts of a record that the agent reads.

    A record is not trusted: anyone who may write a Secret can write one.
    """

    model_config = ConfigDict(strict=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _is_spelt_exactly(cls, fields: Any) -> Any:
        """Refuse a known field that is written in another case.

        Helm would read `Manifest` as `manifest`, and so act on content that the agent has not seen.
        """
        if isinstance(fields, dict) and (others := fields.keys() - cls.model_fields.keys()):
            known = {name.casefold() for name in cls.model_fields}
            if not known.isdisjoint(map(str.casefold, others)):
                raise ValueError("a field is spelt in another case")
        return fields


def _without_repeats(pairs: list[tuple[str, Any]]) -> Json:
    """Refuse a repeated JSON key. Helm would merge its values, but Python keeps only the last."""
    if len(fields := dict(pairs)) < len(pairs):
        raise ValueError("a key is repeated")
    return fields


class _Info(_Validated):
    status: Annotated[_ShortText, Field(min_length=1)]
    first_deployed: _Time = None
    last_deployed: _Time = None
    deleted: _Time = None


class _Metadata(_Validated):
    name: _ShortText = ""
    version: _ShortText = ""
    appVersion: _ShortText = ""


class _File(_Validated):
    name: str
    data: str | None


class _Chart(_Validated):
    metadata: _Metadata | None = None
    templates: list[_File] | None = None
    files: list[_File] | None = None


class _HookRun(_Validated):
    started_at: _Time = None
    completed_at: _Time = None
    phase: _ShortText = ""


class _Hook(_Validated):
    name: _ShortText = ""
    manifest: str = ""
    events: list[str] = Field(default_factory=list)
    last_run: _HookRun = Field(default_factory=_HookRun)


class _Release(_Validated):
    name: Annotated[_ShortText, Field(min_length=1)]
    namespace: _ShortText = ""
    version: Annotated[int, Field(gt=0, lt=2**31)]
    info: _Info
    chart: _Chart = Field(default_factory=_Chart)
    config: Json | None = None
    manifest: str = ""
    hooks: list[_Hook] | None = None


class RecordTooLarge(Fault, TooLarge):
    """A record is larger than the limit that it was read with."""


class Place(NamedTuple):
    """Where a release's history is stored: a storage driver and a namespace."""

    driver: str
    namespace: str

    def __str__(self) -> str:
        return f"the {self.driver} driver in namespace {self.namespace}"


@dataclass(frozen=True, slots=True)
class Record:
    """One Helm revision of a release, decoded: its chart, values, manifest, hooks and status.

    `decode` keeps a large chart and a large manifest compressed, because a reconciliation has
    several records for as long as Helm runs.
    """

    _fields: Json = field(repr=False)
    """The record's JSON. Its manifest may be `Folded`, and its chart may have only the metadata."""
    labels: Mapping[str, str]
    """The custom labels, which Helm's `--labels` flag sets."""
    size: int = 0
    """The size of the record's JSON text, in bytes."""
    indexed_status: str = ""
    """The status in the driver's label or column, which Helm searches by.

    It differs from the status inside the record only if someone has edited one of them.
    """
    _packed_chart: PackedChart | None = None

    @classmethod
    def decode(
        cls,
        where: str,
        packed: str | bytes,
        labels: Mapping[str, str],
        max_size: int = DEFAULT_MAX_SIZE,
    ) -> Self:
        """Decode and validate a stored record. `where` names it in error messages."""
        try:
            text = stored = base64.b64decode(packed)
            if is_gzipped := stored.startswith(GZIP_MAGIC):
                text = unpack_json(stored, max_size)
            else:
                check_size(text, max_size)
            _Release.model_validate(body := json.loads(text, object_pairs_hook=_without_repeats))
            size, chart = len(text), None
            del text
            if size >= LARGE and is_gzipped and "chart" in body:
                chart = PackedChart(stored, content_digest(body["chart"]))
                body["chart"] = {"metadata": body["chart"].get("metadata")}
        except TooLarge:
            raise RecordTooLarge(
                Reason.STATE_ERROR,
                f"Helm's record {where} is too large to read (--max-record-size={max_size}): "
                "delete it, or raise that flag on the agent",
            ) from None
        except (ValueError, OverflowError, RecursionError):
            message = f"Helm's record {where} is damaged: restore or delete it"
            raise Fault(Reason.STATE_ERROR, message) from None
        if len(body.get("manifest", "")) >= LARGE:
            body["manifest"] = Folded(body["manifest"])
        return cls(body, labels, size, _packed_chart=chart)

    @property
    def body(self) -> Json:
        """The whole record, as Helm has it. For a large one, this unpacks it again."""
        body = dict(self._fields)
        if isinstance(body.get("manifest"), Folded):
            body["manifest"] = self.manifest
        if self._packed_chart:
            body["chart"] = self._packed_chart.unpack()
        return body

    def encode(self) -> str:
        """The stored form. It is as compact as Helm's, because it must fit where that did."""
        text = json.dumps(self.body, separators=(",", ":"), ensure_ascii=False)
        return base64.b64encode(pack_json(text.encode(errors="backslashreplace"))).decode()

    def with_status(self, status: str, description: str | None = None) -> Self:
        info = {**self._fields["info"], "status": status}
        if description is not None:
            info["description"] = description
        return replace(self, _fields={**self._fields, "info": info}, indexed_status=status)

    def as_failed(self, description: str) -> Self:
        info = {**self._fields["info"], "status": "failed", "description": description}
        info.pop("deleted", None)
        return replace(self, _fields={**self._fields, "info": info})

    def with_content(self, manifest: str, hooks: list[Json]) -> Self:
        if (manifest, hooks) == (self.manifest, self.hooks):
            return self
        return replace(self, _fields={**self._fields, "manifest": manifest, "hooks": hooks})

    @property
    def key(self) -> Key:
        """The release's name, and the namespace of its objects."""
        return Key(self._fields.get("namespace", ""), self._fields["name"])

    @property
    def storage_name(self) -> str:
        return storage_name(self._fields["name"], self.revision)

    @property
    def revision(self) -> int:
        return int(self._fields["version"])

    @property
    def status(self) -> str:
        return str(self._fields["info"]["status"])

    @property
    def may_be_deployed(self) -> bool:
        """Whether the record itself, or the driver's label or column, says `deployed`."""
        return "deployed" in (self.status, self.indexed_status)

    @property
    def description(self) -> str:
        return str(self._fields["info"].get("description", ""))

    @property
    def chart(self) -> Json:
        return dict(self._fields.get("chart", {}).get("metadata") or {})

    @property
    def chart_digest(self) -> bytes:
        """A digest of the chart's templates, files and default values."""
        packed = self._packed_chart
        return packed.digest if packed else content_digest(self._fields.get("chart", {}))

    @property
    def chart_name_and_version(self) -> str:
        return f"{self.chart.get('name')}@{self.chart.get('version')}"

    @property
    def config(self) -> Json:
        """The values that Helm was given, without the chart's defaults."""
        return self._fields.get("config") or {}

    @property
    def manifest(self) -> str:
        manifest = self._fields.get("manifest", "")
        return str(manifest.unfold() if isinstance(manifest, Folded) else manifest)

    @property
    def hooks(self) -> list[Json]:
        return self._fields.get("hooks") or []

    @property
    def hook_contents(self) -> list[tuple[str, list[str]]]:
        """The manifest and events of each hook. Running a hook does not change these."""
        return sorted((hook.get("manifest", ""), hook.get("events", [])) for hook in self.hooks)

    @property
    def server_side(self) -> bool:
        return self._fields.get("apply_method") == "ssa"

    def time(self, name: str) -> datetime | None:
        """The time called `name`: `first_deployed`, `last_deployed` or `deleted`."""
        return parse_time(self._fields["info"].get(name))


def is_installed(history: Sequence[Record]) -> bool:
    """Whether the release exists, given its history with the newest record first."""
    return bool(history) and history[0].status != "uninstalled"


def storage_name(release: str, revision: int) -> str:
    """The name that Helm gives to the Secret, ConfigMap or SQL row of a revision."""
    return f"sh.helm.release.v1.{release}.v{revision}"


class Entry(NamedTuple):
    """What a driver's labels or columns say about a record, which is known without reading it."""

    where: str
    storage_name: str
    labels: Mapping[str, str]
    revision: int
    status: str
    resource_version: int = 0
    """The resourceVersion of the Secret or ConfigMap that stores the record. 0 in SQL."""


class StoredRecord(NamedTuple):
    """A record as its driver stores it, not yet decoded."""

    entry: Entry
    packed: str | bytes


class RecordSource(Protocol):
    """Where records are read from.

    A failure must raise an error. It must never look like an empty history.
    """

    def entries(self, namespace: str, name: str) -> AsyncIterator[Entry]:
        """The entries of a release's records, in any order. This downloads no record."""

    async def fetch(self, namespace: str, entries: Sequence[Entry]) -> list[StoredRecord]:
        """The records of `entries` that still exist, in that order."""


class Storage(RecordSource, Protocol):
    """The interface of one storage driver."""

    async def put(self, namespace: str, record: Record) -> None:
        """Create the record, or overwrite it."""

    async def delete(self, namespace: str, record: Record | Entry) -> None:
        """Delete the record, if it exists."""

    def takes_labels(self, record_name: str) -> bool:
        """Whether a record with this name can have custom labels."""
