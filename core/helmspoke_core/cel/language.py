"""CEL as Flux offers it, on JSON values.

Only the worker may evaluate what a user wrote. Our own admission rules may run in any process.
"""

import base64
import functools
import json
import math
import re
from collections.abc import Callable
from datetime import datetime, timedelta
from typing import Any

from cel_expr_python import cel
from cel_expr_python.ext import ext_encoders, ext_optional, ext_strings

from helmspoke_core.cel.errors import ErrorKind, ExpressionError, evaluation_error, syntax_error

_UNUSABLE_CHARACTERS = re.compile("[\0\ud800-\udfff]")


def _equal(left: object, right: object) -> bool:
    """CEL's equality. Python's differs in that `True` equals 1."""
    if isinstance(left, list) and isinstance(right, list):
        return len(left) == len(right) and all(map(_equal, left, right))
    if isinstance(left, dict) and isinstance(right, dict):
        return left.keys() == right.keys() and all(_equal(left[key], right[key]) for key in left)
    return left == right and isinstance(left, bool) == isinstance(right, bool)


def _contains(whole: list[object], part: list[object]) -> bool:
    return all(any(_equal(item, other) for other in whole) for item in part)


def _set_function(name: str, test: Callable[[list[Any], list[Any]], bool]) -> cel.FunctionDecl:
    lists = [cel.Type.List(cel.Type.DYN)] * 2
    overload = cel.Overload(name, return_type=cel.Type.BOOL, parameters=lists, impl=test)
    return cel.FunctionDecl(name, [overload])


_ENVIRONMENT = cel.NewEnv(
    extensions=[ext_strings.ExtStrings(), ext_optional.ExtOptional(), ext_encoders.ExtEncoders()],
    # The library lacks the sets extension.
    functions=[
        _set_function("sets.contains", _contains),
        _set_function("sets.equivalent", lambda a, b: _contains(a, b) and _contains(b, a)),
        _set_function("sets.intersects", lambda a, b: any(_contains(a, [item]) for item in b)),
    ],
)


@functools.lru_cache(maxsize=64)
def parse(expression: str) -> cel.Expression:
    """Check the syntax. Types are not checked, because the variables are not declared."""
    try:
        return _ENVIRONMENT.compile(expression, disable_check=True)
    except (RuntimeError, TypeError) as error:  # TypeError: the text is not valid Unicode.
        raise syntax_error(str(error)) from None


def evaluate(expression: str, variables: dict[str, Any]) -> object:
    """The expression's result, as a JSON value."""
    program, data = parse(expression), _to_cel(variables)
    try:
        result = program.eval(data=data)
    except RuntimeError as error:
        raise evaluation_error(str(error), expression) from None
    try:
        value = result.plain_value()
    except (RuntimeError, ValueError, OverflowError):
        raise _not_json("can't be used: if it is optional, end it with orValue()") from None
    # An error is returned and not raised, and its value is a text, which Python takes as true.
    if result.type() == cel.Type.ERROR:
        raise evaluation_error(str(value), expression)
    return _to_json(value)


def _to_cel(value: Any) -> Any:
    """A JSON value, without what the library can't take.

    One integer beyond 64 bits would fail its whole variable, and a string would end at a NUL.
    """
    match value:
        case str():
            return _UNUSABLE_CHARACTERS.sub("\ufffd", value)
        case dict():
            return {_to_cel(key): _to_cel(item) for key, item in value.items()}
        case list():
            return [_to_cel(item) for item in value]
        case int() if not -(2**63) <= value < 2**63:
            return json.loads(f"{value}.0")  # Unlike `float`, it can't overflow.
    return value


def _to_json(value: object) -> object:
    """A result as JSON. Times and bytes become strings, as in CEL's own mapping."""
    match value:
        case None | bool() | int() | str():
            return value
        case float() if math.isfinite(value):
            return value
        case list():
            return [_to_json(item) for item in value]
        case dict() if all(isinstance(key, str) for key in value):
            return {key: _to_json(item) for key, item in value.items()}
        case datetime():
            return value.isoformat().replace("+00:00", "Z")
        case timedelta():
            return f"{value.total_seconds():f}".rstrip("0").rstrip(".") + "s"
        case bytes() | bytearray():
            return base64.b64encode(value).decode()
    raise _not_json("is not a JSON value")


def _not_json(cause: str) -> ExpressionError:
    return ExpressionError(ErrorKind.FAILED, f"the expression's result {cause}")
