"""Finds and rewrites the calls in a chart that read a Secret, or that never give the same twice."""

import re
import shutil
from base64 import b64decode
from collections.abc import Iterable, Iterator
from enum import Flag, auto
from functools import lru_cache
from pathlib import Path
from typing import Any

from helmspoke_helm.storage.record import Record


class Calls(Flag):
    """What some templates may call. The search errs on the side of a match."""

    NOTHING = 0
    SECRET_LOOKUP = auto()
    RANDOM = auto()
    """A function that uses random numbers or the time."""


_LOOKUP = re.compile(
    r'lookup(?<![\w.$]lookup)(?=\s+[\\"`$.(])(?!\s+"[^"]*"\s+"(?!(?i:secret))[A-Za-z0-9]+")'
)
_NOW = re.compile(r"now(?<![\w.$]now)(?=\s*(?:[|)]|-?\}\}))")
_RANDOM = re.compile(
    r"rand(?:Alpha|Numeric|Ascii|Bytes|Int)|uuidv4|shuffle|bcrypt|htpasswd|encryptAES"
    r"|gen(?:CA|PrivateKey|SelfSignedCert|SignedCert)"
)
_TOKEN = re.compile(r'\s*(?:"(?:[^"\\\n]|\\.)*+"|`[^`]*+`|[()]|(?!-?\}\})[^\s"`()|\\}]++|\|)')
_LONGEST_CALL = 2000
_HELPER_FILE = "templates/_helmspoke-plan.tpl"
_HELPER = """\
{{- define "helmspoke.lookup" -}}
{{- $found := lookup (index . 0) (index . 1) (index . 2) (index . 3) -}}
{{- if hasPrefix "secret" (lower (index . 1)) -}}
{{- range $secret := $found.items | default (list $found) -}}
{{- range $key, $value := $secret.data -}}
{{- if $value }}{{ $_ := set $secret.data $key "YzNSaGJtUXRhVzR0" }}{{ end -}}
{{- end -}}
{{- $annotations := dig "metadata" "annotations" dict $secret -}}
{{- $_ := unset $annotations "kubectl.kubernetes.io/last-applied-configuration" -}}
{{- end -}}
{{- end -}}
{{- toJson $found -}}
{{- end -}}
"""
"""`lookup`, with a stand-in for each value of a Secret. Many charts fail if they find none."""


def calls_in(texts: Iterable[str]) -> Calls:
    found = Calls.NOTHING
    for text in texts:
        if _LOOKUP.search(text):
            found |= Calls.SECRET_LOOKUP
        if _NOW.search(text) or _RANDOM.search(text):
            found |= Calls.RANDOM
    return found


@lru_cache(maxsize=256)
def calls_in_chart(chart: Path, chart_digest: str) -> Calls:
    """This blocks. `chart_digest` is only part of the cache key."""
    return calls_in(text for _, text in texts_of(chart))


def texts_of(chart: Path) -> Iterator[tuple[Path, str]]:
    """Each file that may be rendered. With `tpl`, that is any file that Helm gives to a chart."""
    for file in chart.rglob("*"):
        if file.is_file() and not (file.parent.name == "crds" and _is_chart(file.parent.parent)):
            yield file.relative_to(chart), file.read_text("utf-8", "surrogateescape")


def texts_of_record(record: Record) -> Iterator[str]:
    chart = record.body.get("chart", {})
    for file in (*(chart.get("templates") or ()), *(chart.get("files") or ())):
        yield b64decode(f"{file['data'] or ''}==").decode(errors="replace")
    yield from strings_in(chart.get("values"))


def strings_in(tree: Any) -> Iterator[str]:
    if isinstance(tree, dict):
        yield from tree
        tree = list(tree.values())
    if isinstance(tree, list):
        for item in tree:
            yield from strings_in(item)
    elif isinstance(tree, str):
        yield tree


def copy_rewritten(chart: Path, copy: Path, calls: Calls) -> None:
    """Copy a chart, so that `calls` give something else in the copy. This blocks."""
    shutil.copytree(chart, copy)
    for path, text in texts_of(chart):
        if (changed := rewritten(text, calls)) != text:
            (copy / path).write_text(changed, "utf-8", "surrogateescape")
    (copy / "templates").mkdir(exist_ok=True)
    (copy / _HELPER_FILE).write_text(_HELPER)


def rewritten(value: Any, calls: Calls) -> Any:
    """A template, or values that hold templates, in which `calls` give something else."""
    if isinstance(value, dict):
        return {key: rewritten(item, calls) for key, item in value.items()}
    if isinstance(value, list):
        return [rewritten(item, calls) for item in value]
    if not isinstance(value, str) or "{{" not in value:
        return value
    if Calls.RANDOM in calls:  # Two renders in one day would agree on a date.
        value = _NOW.sub("(dateModify `9999h1m1s` now)", value)
    if Calls.SECRET_LOOKUP in calls:
        value = _with_stand_in_lookups(value)
    return value


def _with_stand_in_lookups(text: str) -> str:
    edits: list[tuple[int, int, str]] = []
    for call in _LOOKUP.finditer(text):
        if end := _end_of_arguments(text, call.end()):
            edits += [
                (*call.span(), "fromJson (include `helmspoke.lookup` (list"),
                (end, end, "))"),
            ]
        else:  # This takes the same arguments, also from a pipe, and finds nothing.
            edits.append((*call.span(), "pick (dict)"))
    pieces, done = [], 0
    for start, end, new in sorted(edits):
        pieces += [text[done:start], new]
        done = max(done, end)
    return "".join(pieces) + text[done:]


def _end_of_arguments(text: str, start: int) -> int | None:
    """Where the fourth argument of a call ends, if it has four."""
    position, depth, count = start, 0, 0
    while token := _TOKEN.match(text, position, start + _LONGEST_CALL):
        word = token[0].strip()
        if not depth and word in (")", "|"):
            break
        count += not depth and token[0][0].isspace()  # `(a).b` is one argument.
        if count > 4:
            return None
        depth += (word == "(") - (word == ")")
        position = token.end()
    return position if count == 4 and not depth else None


def _is_chart(folder: Path) -> bool:
    return (folder / "Chart.yaml").exists()
