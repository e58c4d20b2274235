"""Compact forms of the two largest things that the hub keeps for a release: status and report.

As Python objects each takes about 10 KB, and as compressed JSON about 1 KB. Both are unpacked when
they are read. The last few stay unpacked, because one reconciliation reads them many times.
"""

import json
import zlib
from collections.abc import Mapping
from functools import lru_cache
from typing import Any, NamedTuple, Self

from helmspoke_core.api.base import Json
from helmspoke_core.api.kinds import Key, Kind, Meta
from helmspoke_core.api.release import ChartTemplate, ReleaseSpec
from helmspoke_core.assignment import Stamp
from helmspoke_core.kube.cache import Resource
from helmspoke_core.report import Findings, Report

_UNPACKED = 256
_SHARED = 4096
_WINDOW_BITS = 12
"""A small window, because setting up a large one takes longer than compressing a status."""
_OF_A_CONDITION = ("type", "status", "reason", "observedGeneration")
_COPIED = ("observedGeneration", "waitingFor")
_PRESENT = ("failing", "rollback")


class PackedRelease(Resource[ReleaseSpec]):
    """A release that keeps its status packed."""

    __slots__ = ("_packed", "outline")
    _packed: bytes
    outline: Mapping[str, Any]

    @property
    def status(self) -> Json:
        return _status_in(self._packed)

    @status.setter
    def status(self, status: Json) -> None:
        """Only `__init__` gets here, because the class is frozen."""
        object.__setattr__(self, "_packed", _pack(json.dumps(status)))
        object.__setattr__(self, "outline", _outline(status))


def pack_release(kind: Kind, meta: Meta, parsed: ReleaseSpec | str, status: Json) -> PackedRelease:
    """A fleet has few different charts, so its releases also share those."""
    if not isinstance(parsed, str) and parsed.chart:
        chart = _chart_in(parsed.chart.model_dump_json(exclude_unset=True))
        parsed = parsed if chart is parsed.chart else parsed.copy_with(chart=chart)
    return PackedRelease(kind, meta, parsed, status)


def outline_of(resource: Resource[Any]) -> Mapping[str, Any]:
    """A part of the status, for code that reads every release and so must not unpack any.

    It has `observedGeneration`, `waitingFor`, and the conditions without their messages and times.
    `failing` and `rollback` are there if status has them, but may be empty.
    """
    return resource.outline if isinstance(resource, PackedRelease) else resource.status


class PackedReport(NamedTuple):
    """A `Report` without its key."""

    stamp: Stamp
    findings: bytes

    @classmethod
    def of(cls, stamp: Stamp, findings: Findings) -> Self:
        return cls(stamp, _pack(findings.model_dump_json(exclude_none=True)))

    def unpacked(self, key: Key) -> Report:
        return Report(key, self.stamp, _findings_in(self.findings))


def _pack(text: str) -> bytes:
    packer = zlib.compressobj(level=1, wbits=_WINDOW_BITS, memLevel=4)
    return packer.compress(text.encode()) + packer.flush()


@lru_cache(_UNPACKED)
def _status_in(packed: bytes) -> Json:
    status: Json = json.loads(zlib.decompress(packed))
    return status


@lru_cache(_UNPACKED)
def _findings_in(packed: bytes) -> Findings:
    return Findings.model_validate_json(zlib.decompress(packed))


@lru_cache(_SHARED)
def _chart_in(text: str) -> ChartTemplate:
    return ChartTemplate.model_validate_json(text)


def _outline(status: Json) -> Mapping[str, Any]:
    return _shared_outline(
        tuple(tuple(map(each.get, _OF_A_CONDITION)) for each in status.get("conditions", ())),
        tuple((name, status[name]) for name in _COPIED if name in status),
        tuple(name for name in _PRESENT if name in status),
    )


@lru_cache(_SHARED)
def _shared_outline(
    conditions: tuple[tuple[object, ...], ...],
    copied: tuple[tuple[str, object], ...],
    present: tuple[str, ...],
) -> Mapping[str, Any]:
    """Most releases have the same outline as many others, so they share one object."""
    listed = [dict(zip(_OF_A_CONDITION, each, strict=True)) for each in conditions]
    return {"conditions": listed, **dict(copied), **{name: {} for name in present}}
