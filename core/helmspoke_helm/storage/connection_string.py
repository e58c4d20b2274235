"""Turns a connection string for Helm's driver, lib/pq, into the settings of libpq."""

import os
import re
from collections.abc import Collection
from pathlib import Path
from urllib.parse import parse_qsl, unquote, urlsplit

_SETTING = re.compile(
    r"\s*+([^\s=]++)\s*+=\s*+(?:'((?:\\.|[^\\'])*+)'|(?!')((?:\\.|[^\\\s])*+))", re.DOTALL
)
_ONLY_FOR_HELM = (
    *("binary_parameters", "disable_prepared_binary_result", "krbspn", "sslinline"),
    *("client_encoding", "datestyle", "geqo", "tz"),
)
_TLS_FILES = ("sslcert", "sslkey", "sslrootcert")
_TRUE = ("1", "t", "true", "yes", "on")


def parse_connection_string(text: str) -> dict[str, str]:
    """The settings of a URL, or of `key=value` pairs. Raises `ValueError`, which may quote it."""
    is_url = text.startswith(("postgres://", "postgresql://"))
    settings = _of_url(text) if is_url else _of_pairs(text.rstrip())
    if "database" in settings:
        settings["dbname"] = settings.pop("database")
    return settings


def for_libpq(settings: dict[str, str], keywords: Collection[str]) -> dict[str, str]:
    """libpq refuses all but its `keywords`. lib/pq sends others to the server, as parameters."""
    usable = {key: value for key, value in settings.items() if key not in _ONLY_FOR_HELM}
    result = {key: value for key, value in usable.items() if key in keywords}
    parameters = [
        "-c " + re.sub(r"[\\\s]", r"\\\g<0>", f"{key}={value}")
        for key, value in usable.items()
        if key not in keywords
    ]
    if parameters:
        result["options"] = " ".join([result.get("options", ""), *parameters]).strip()
    if not (result.keys() & {"host", "hostaddr", "service"} or "PGHOST" in os.environ):
        result["host"] = "localhost"  # libpq would look for a Unix socket.
    return result | {"client_encoding": "UTF8"}


def has_inline_tls(settings: dict[str, str]) -> bool:
    """Whether the settings hold the certificates and the key, and not the names of their files."""
    return settings.get("sslinline", "").lower() in _TRUE


def with_tls_files(settings: dict[str, str], folder: Path) -> dict[str, str]:
    """Write inline certificates and the key into `folder`, because libpq reads only files."""
    files = {key: folder / key for key in _TLS_FILES if settings.get(key)}
    for key, file in files.items():
        file.touch(mode=0o600)
        file.write_text(settings[key])
    return settings | {key: str(file) for key, file in files.items()}


def _of_url(text: str) -> dict[str, str]:
    url = urlsplit(text)
    parts = {"user": url.username, "password": url.password, "dbname": url.path[1:]}
    parts |= {"host": url.hostname, "port": str(url.port or "")}
    given = {key: unquote(value) for key, value in parts.items() if value}
    return given | dict(reversed(parse_qsl(url.query)))  # Of two with one key, the first counts.


def _of_pairs(text: str) -> dict[str, str]:
    settings, position = {}, 0
    while position < len(text):
        if (found := _SETTING.match(text, position)) is None:
            raise ValueError("a setting is not written as key=value")
        settings[found[1]] = re.sub(r"\\(.)", r"\1", found[2] or found[3] or "", flags=re.DOTALL)
        position = found.end()
    return settings
