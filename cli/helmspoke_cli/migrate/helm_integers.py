"""Finds the numbers in a Helm release's values that its chart must get as integers.

Helm passes a number from `--set` as an integer, and one from a file as a float, but it stores both
alike. A chart prints 2000000 as `2000000` or as `2e+06`, so what it rendered shows which it was.
"""

import base64
import re
from collections.abc import Iterator
from contextlib import suppress

from pydantic import TypeAdapter

from helmspoke_cli.migrate.plan import Notes, Severity
from helmspoke_core.api.release import TargetPath
from helmspoke_helm.storage.record import Record
from helmspoke_helm.values.paths import Path, format_path, parse_path
from helmspoke_helm.values.scalars import INT64, go_float

MAX_INTEGERS = 250
"""Each takes one of a release's 256 `valuesFrom` entries."""

_EXACT_AS_FLOAT = range(-(2**53), 2**53 + 1)
_COMPARISON = r"\b(?:eq|ne|lt|le|gt|ge) +"
_INTEGER = (r"-?\d+(?![\d.])", r"%\d*d")
_FLOAT = (r"-?\d+\.\d+", r"%[.\d]*f")
"""How a template writes a number of that kind, and its verb in `printf`."""
_TARGET_PATH: TypeAdapter[str] = TypeAdapter(TargetPath)


def integers_of(record: Record, notes: Notes, *, through_helm: bool) -> dict[Path, int]:
    """The numbers to set with a `targetPath`. Each one that may still change gets a note.

    `through_helm` says that the user copies them with `helm get`, which reads them as floats.
    """
    rendered = "\n".join([record.manifest, *(text for text, _ in record.hook_contents)])
    templates = _templates(record)
    kept: dict[Path, int] = {}
    unsure = []
    for path, number in _numbers(record.config, ()):
        is_integer = _is_integer(path, number, rendered, templates)
        can_keep = len(kept) < MAX_INTEGERS and (number in _EXACT_AS_FLOAT or not through_helm)
        if is_integer and can_keep and _is_target_path(path):
            kept[path] = number
        elif is_integer is not False:
            unsure.append(format_path(path))
    if kept:
        text = (
            f"{', '.join(map(format_path, kept))}: set with a targetPath, to stay an integer as "
            "with --set. That entry wins over the other values, so make any change there"
        )
        notes.add(Severity.DIFFERS, ("spec", "valuesFrom"), text)
    if unsure:
        text = (
            f"{', '.join(unsure)}: the next upgrade passes it as a float, which a chart may print "
            "as 2e+06, or fail to compare. If it came from --set, set it with a targetPath"
        )
        notes.add(Severity.DIFFERS, ("spec", "values"), text)
    return kept


def _numbers(node: object, path: Path) -> Iterator[tuple[Path, int]]:
    if type(node) is int and node in INT64:
        yield path, node
    elif isinstance(node, dict | list):
        for step, item in node.items() if isinstance(node, dict) else enumerate(node):
            yield from _numbers(item, (*path, step))


def _templates(record: Record) -> str:
    """The text of the chart's own templates. Helm doesn't record those of subcharts."""
    texts = []
    for file in record.body.get("chart", {}).get("templates") or ():
        with suppress(ValueError):
            texts.append(base64.b64decode(file["data"] or "").decode(errors="replace"))
    return "\n".join(texts)


def _is_integer(path: Path, number: int, rendered: str, templates: str) -> bool | None:
    """Whether it must be an integer, or None if that can't be told."""
    name = f".Values.{'.'.join(map(str, path))}"
    if name in templates:
        value = rf"\$?{re.escape(name)}(?![\w.])"
        # Go's templates neither compare an integer with a float, nor format one as the other.
        if _is_used_as(_FLOAT, value, templates) or f"%!d(float64={number})" in rendered:
            return False
        if _is_used_as(_INTEGER, value, templates):
            return True
    as_integer, as_float = str(number), go_float(float(number))
    if as_integer == as_float:
        return None if _may_need_integer(path, templates) else False
    has_integer, has_float = (_shows(form, rendered) for form in (as_integer, as_float))
    return has_integer if has_integer != has_float else None


def _is_used_as(kind: tuple[str, str], value: str, templates: str) -> bool:
    """Whether a template compares `value` with a literal of this kind, or formats it as one."""
    literal, verb = kind
    uses = (
        rf"{_COMPARISON}(?:{value} +{literal}|{literal} +{value})",
        rf'printf +"[^"%]*{verb}[^"%]*" +{value}',
        rf'{value} *\| *(?:{_COMPARISON}{literal}|printf +"[^"%]*{verb})',
    )
    return any(re.search(use, templates) for use in uses)


def _may_need_integer(path: Path, templates: str) -> bool:
    """Whether something of the same last name is used as one, as in a `with` or a `range`."""
    if (last := f".{path[-1]}") not in templates:
        return False
    value = rf"(?<![$\w.])[$\w.]*{re.escape(last)}(?![\w.])"
    tested = rf'(?:"int64"|printf +"[^"]*%\d*d[^"]*"[$\w. ]*) +{value}'
    return _is_used_as(_INTEGER, value, templates) or bool(re.search(tested, templates))


def _shows(form: str, rendered: str) -> bool:
    plain = re.search(rf"(?<!\d)(?<!\d\.){re.escape(form)}(?!\d)", rendered)
    return bool(plain) or base64.b64encode(form.encode()).decode() in rendered


def _is_target_path(path: Path) -> bool:
    try:
        return parse_path(_TARGET_PATH.validate_python(format_path(path))) == path
    except ValueError:
        return False
