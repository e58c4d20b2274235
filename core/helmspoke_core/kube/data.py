"""Reads and writes the data of ConfigMaps and Secrets, as bytes for both kinds."""

from base64 import b64decode, b64encode
from collections.abc import Mapping

from helmspoke_core.api.base import Json
from helmspoke_core.api.kinds import SECRET, Kind


def read_data(kind: Kind, body: Json) -> dict[str, bytes]:
    if kind == SECRET:
        return decode(body.get("data") or {})
    text = {key: value.encode() for key, value in (body.get("data") or {}).items()}
    return text | decode(body.get("binaryData") or {})


def data_fields(kind: Kind, data: Mapping[str, bytes]) -> Json:
    """The top-level fields that store `data` in a ConfigMap or a Secret."""
    if kind == SECRET:
        return {"data": encode(data)}
    text, binary = {}, {}
    for key, value in data.items():
        try:
            text[key] = value.decode()
        except UnicodeDecodeError:
            binary[key] = value
    return {"data": text, "binaryData": encode(binary)}


def encode(data: Mapping[str, bytes]) -> dict[str, str]:
    return {key: b64encode(value).decode() for key, value in data.items()}


def decode(data: Mapping[str, str]) -> dict[str, bytes]:
    return {key: b64decode(value or "") for key, value in data.items()}
