"""Why an expression has no result.

The library's own texts can quote the data, which may be a Secret's. So none is passed on: each is
recognised, and replaced with fixed words and with words that the expression itself contains.
"""

import re
from enum import StrEnum, auto

from helmspoke_core.cel import limits


class ErrorKind(StrEnum):
    """The ways in which an expression can give no result."""

    INVALID = auto()
    """It is not CEL. Only an edit helps."""
    TOO_COSTLY = auto()
    """It went over a limit."""
    FAILED = auto()
    """It can't be evaluated on these variables, for example because a field is missing."""


class ExpressionError(Exception):
    """An expression gave no result. The message has no value of a variable, so status may show it.

    It gives only the cause. The caller adds which expression it was.
    """

    def __init__(self, kind: ErrorKind, message: str) -> None:
        super().__init__(message)
        self.kind = kind
        self.message = message


class Unavailable(ExpressionError):
    """The worker can't be started, or keeps being killed. The expression is not at fault."""

    def __init__(self) -> None:
        super().__init__(ErrorKind.FAILED, "the process that evaluates expressions could not run")


def too_costly(what: str) -> ExpressionError:
    return ExpressionError(ErrorKind.TOO_COSTLY, f"the expression needs more than {what}")


def too_deep() -> ExpressionError:
    return ExpressionError(ErrorKind.TOO_COSTLY, "a value is nested too deeply for an expression")


def syntax_error(text: str) -> ExpressionError:
    """The error for the parser's `text`. The parser has seen no data."""
    if found := re.search(r"<input>:(\d+):(\d+): (?:Syntax error: )?(.*)", text):
        line, column, cause = found.groups()
        cause = cause.removesuffix(" [INVALID_ARGUMENT]")[:200]
        message = f"syntax error at line {line}, column {column}: {cause}"
    elif "recursion limit" in text:
        message = "the expression is nested too deeply"
    else:
        message = "the expression is not valid CEL"
    return ExpressionError(ErrorKind.INVALID, message)


_CAUSES = {
    r"Key not found in map : \"(?P<name>.*)\"$": 'the field "{name}" does not exist',
    r"Key not found": "a field or key does not exist",
    r"No value with name \"(?P<name>[^\"]*)\"": 'there is no variable or field "{name}"',
    r"No matching overloads found : (?:\(\w+\)\.)?(?P<name>[\w.]*\w)\(": (
        'there is no function "{name}" for arguments of these types'
    ),
    r"No matching overloads": "an operator is applied to a value of the wrong type",
    r"Applying SELECT": "a field is read from null, or from a value that is not an object",
    r"Index error": "an index is outside its list",
    r"(divide|modulus) by zero": "a number is divided by zero",
    r".*overflow": "a number is out of range",
    r"invalid regular expression": "a regular expression is not valid",
    r"cannot convert|.*conversion failed": "a value can't be converted to the type asked for",
}


def evaluation_error(text: str, expression: str) -> ExpressionError:
    """The error for `text`, which the library gave when it evaluated `expression`."""
    cause = text.partition(": ")[2]
    if cause.startswith("Iteration budget exceeded"):
        return too_costly(f"{limits.ITERATIONS:,} iterations")
    for pattern, message in _CAUSES.items():
        found = re.match(pattern, cause)
        if found and all(_is_written(name, expression) for name in found.groupdict().values()):
            return ExpressionError(ErrorKind.FAILED, message.format_map(found.groupdict()))
    return ExpressionError(ErrorKind.FAILED, "the expression can't be evaluated on these values")


def _is_written(name: str, expression: str) -> bool:
    """Whether the expression spells out this name. A key that it has computed is data."""
    if not 0 < len(name) <= 317:
        return False
    return re.search(rf"(?<!\w){re.escape(name)}(?!\w)", expression) is not None
