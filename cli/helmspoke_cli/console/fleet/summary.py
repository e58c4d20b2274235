"""The small form in which a release stays in memory: a summary, and its packed whole."""

import json
import zlib
from functools import lru_cache
from typing import Any

from helmspoke_core.api.base import Json

_DETAILS = ("valuesOrigins", "lastAttemptedRevisionDigest", "lastAttemptedConfigDigest")
_OF_A_SNAPSHOT = ("version", "status", "chartName", "chartVersion", "appVersion", "lastDeployed")
_SHARED_TEXTS, _SHARED_PARTS = 8192, 2048
_LONGEST_SHARED = 1024


def pack(body: Json) -> bytes:
    return zlib.compress(json.dumps(body, separators=(",", ":")).encode(), level=1)


def unpack(packed: bytes) -> Json:
    body: Json = json.loads(zlib.decompress(packed))
    return body


def summary_of(release: Json) -> Json:
    """A release with only the newest and the deployed entry of its history, and no origins.

    The children of a set have much in common, and share those parts: never change a summary.
    """
    status = {k: v for k, v in release.get("status", {}).items() if k not in _DETAILS}
    if history := status.get("history"):
        kept = [history[0], *(each for each in history[1:] if each.get("status") == "deployed")]
        status["history"] = [{k: each[k] for k in _OF_A_SNAPSHOT if k in each} for each in kept]
    sources = status.pop("sources", None)
    summary: Json = compact(release | {"spec": {}, "status": status})
    summary["spec"] = {_text(name): _shared(part) for name, part in release["spec"].items()}
    if sources is not None:
        summary["status"]["sources"] = _shared(sources)
    return summary


def compact(node: Any) -> Any:
    """A copy of JSON that has the same string objects as others, where they are equal."""
    if isinstance(node, str):
        return _text(node) if len(node) <= _LONGEST_SHARED else node
    if isinstance(node, dict):
        return {_text(name): compact(child) for name, child in node.items()}
    return [compact(child) for child in node] if isinstance(node, list) else node


def _shared(node: Any) -> Any:
    if isinstance(node, dict | list) and len(text := json.dumps(node)) <= _LONGEST_SHARED:
        return _part(text)
    return compact(node)


@lru_cache(_SHARED_PARTS)
def _part(text: str) -> Any:
    return compact(json.loads(text))


@lru_cache(_SHARED_TEXTS)
def _text(text: str) -> str:
    """Like `sys.intern`, whose strings Python 3.12 never frees."""
    return text
