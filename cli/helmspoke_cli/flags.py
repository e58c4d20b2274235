"""Makes a command's flags from a settings dataclass, so that each setting is declared once."""

import ast
import dataclasses
import inspect
import itertools
import re
from collections.abc import Callable, Iterator
from datetime import timedelta
from typing import Annotated, Any, TypeVar

import typer

S = TypeVar("S")

_UNITS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}
_PART = r"(\d+(?:\.\d+)?)(ms|s|m|h|d)"
_CENTURY = 36525 * _UNITS["d"]


def duration(text: str | timedelta) -> timedelta:
    """Parse a flag's duration, such as `1h30m`. Unlike the API, it also accepts a bare `0`."""
    if isinstance(text, timedelta):
        return text
    if text != "0" and not re.fullmatch(f"({_PART})+", text):
        raise typer.BadParameter(f"{text!r} is not a duration such as 90s, 1h30m or 7d")
    seconds = sum(float(n) * _UNITS[unit] for n, unit in re.findall(_PART, text))
    if seconds > _CENTURY:
        raise typer.BadParameter(f"{text!r} is over a hundred years")
    return timedelta(seconds=seconds)


def with_flags(
    settings: type[S], prefix: str = "HELMSPOKE_"
) -> Callable[[Callable[[S], None]], Callable[..., None]]:
    """A decorator that gives a command one flag for each field of `settings`.

    The field `a_b` becomes `--a-b` and HELMSPOKE_A_B, and its docstring becomes the help text.
    Its metadata may name other `flags`.
    """

    def decorate(command: Callable[[S], None]) -> Callable[..., None]:
        def run(**values: Any) -> None:
            command(_build(settings, values))

        parameters = list(_parameters(settings, prefix))
        run.__name__, run.__doc__ = command.__name__, command.__doc__
        run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return run

    return decorate


def _parameters(settings: Any, prefix: str) -> Iterator[inspect.Parameter]:
    helps = _docstrings(settings)
    for field in dataclasses.fields(settings):
        if dataclasses.is_dataclass(field.type):
            yield from _parameters(field.type, prefix)
            continue
        kind: Any = field.type
        default = inspect.Parameter.empty if field.default is dataclasses.MISSING else field.default
        extra: dict[str, Any] = {"show_default": bool(default)}
        if isinstance(default, timedelta):
            default, extra = spell(default), {"parser": duration, "metavar": "DURATION"}
        elif isinstance(default, tuple):
            kind, default, extra = str, ",".join(default), extra | {"metavar": "A,B"}
        flags = field.metadata.get("flags", ["--" + field.name.replace("_", "-")])
        variable = prefix + field.name.upper()
        option = typer.Option(*flags, envvar=variable, help=helps[field.name], **extra)
        yield inspect.Parameter(
            field.name,
            inspect.Parameter.KEYWORD_ONLY,
            default=default,
            annotation=Annotated[kind, option],
        )


def _build(settings: Any, values: dict[str, Any]) -> Any:
    def value(field: dataclasses.Field[Any]) -> Any:
        if dataclasses.is_dataclass(field.type):
            return _build(field.type, values)
        if isinstance(field.default, tuple):
            return tuple(filter(None, map(str.strip, values[field.name].split(","))))
        return values[field.name]

    return settings(**{field.name: value(field) for field in dataclasses.fields(settings)})


def _docstrings(settings: type) -> dict[str, str]:
    found = {}
    for base in filter(dataclasses.is_dataclass, reversed(settings.__mro__)):
        module = ast.parse(inspect.getsource(inspect.getmodule(base) or base))
        body = next(
            n.body
            for n in module.body
            if getattr(n, "name", "") == base.__name__ and isinstance(n, ast.ClassDef)
        )
        for statement, following in itertools.pairwise(body):
            match statement, following:
                case ast.AnnAssign(ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                    found[name] = text
    return found


def spell(length: timedelta) -> str:
    """A duration as a flag takes it, in the largest unit that divides it, such as `90m`."""
    total = round(length.total_seconds() * 1000)
    sizes = {unit: round(size * 1000) for unit, size in reversed(_UNITS.items())}
    unit = next(unit for unit, size in sizes.items() if total % size == 0) if total else "s"
    return f"{total // sizes[unit]}{unit}"
