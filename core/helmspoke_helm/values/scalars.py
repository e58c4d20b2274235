"""Converts YAML scalars to values, by Helm's rules.

Helm parses a file with Go's yaml.v2, and then converts it to JSON. The result is neither YAML 1.1
nor YAML 1.2: `y` is true and `0640` is octal, but `10:30:00` and dates are strings. Problems are
raised as ValueError, whose message never quotes the scalar.
"""

import base64
import math
import re
import struct
from decimal import Decimal

Scalar = str | int | float | bool | None

TAG_PREFIX = "tag:yaml.org,2002:"
INT64 = range(-(2**63), 2**63)

_WORDS: dict[str, Scalar] = {
    word: value
    for value, words in [
        (True, "y Y yes Yes YES true True TRUE on On ON"),
        (False, "n N no No NO false False FALSE off Off OFF"),
        (None, "~ null Null NULL"),
        (math.nan, ".nan .NaN .NAN"),
        (math.inf, ".inf .Inf .INF +.inf +.Inf +.INF"),
        (-math.inf, "-.inf -.Inf -.INF"),
    ]
    for word in words.split()
}

_INTEGERS = [
    (re.compile(r"([-+]?)0[xX]([0-9a-fA-F]+)"), 16),
    (re.compile(r"([-+]?)0[oO]?([0-7]+)"), 8),
    (re.compile(r"([-+]?)0[bB]([01]+)"), 2),
    (re.compile(r"0b([-+])([01]+)"), 2),
    (re.compile(r"([-+]?)(0|[1-9][0-9]{0,19})"), 10),
]
_FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?")
_FRACTION = re.compile(r"\.[0-9]+(_[0-9]+)*([eE][-+]?[0-9]+(_[0-9]+)*)?")
_TIMESTAMP = re.compile(r"[0-9]{4}-[0-9]{1,2}-[0-9]{1,2}([Tt ].+)?")
_TAGGED_TYPES = {"bool": bool, "int": int, "float": float, "null": type(None)}


def resolve_plain(text: str) -> Scalar:
    """The value of a scalar that has neither quotes nor a tag."""
    if not text:
        return None
    if text in _WORDS:
        return _WORDS[text]
    if text[0] == ".":
        return _finite(text) if _FRACTION.fullmatch(text) else text
    if text[0] not in "+-0123456789":
        return text
    digits = text.replace("_", "")
    for pattern, base in _INTEGERS:
        if match := pattern.fullmatch(digits):
            number = int(match[1] + match[2], base)
            if number in INT64 or (not match[1] and number < 2**64):
                return number
    if _FLOAT.fullmatch(digits) and isinstance(fraction := _finite(digits), float):
        return fraction
    return text


def _finite(text: str) -> float | str:
    return number if math.isfinite(number := float(text)) else text


def resolve_tagged(text: str, tag: str) -> Scalar:
    """The value of a scalar that has a tag. If Helm doesn't know the tag, it is a string."""
    name = tag.removeprefix(TAG_PREFIX) if tag.startswith(TAG_PREFIX) else ""
    if name == "binary":
        return _binary(text)
    if name == "timestamp" and not _TIMESTAMP.fullmatch(text):
        raise ValueError("the value does not fit its tag !!timestamp")
    if name not in _TAGGED_TYPES:
        return text
    value = resolve_plain(text)
    if name == "float" and type(value) is int and value in INT64:
        return float(value)
    if type(value) is not _TAGGED_TYPES[name]:
        raise ValueError(f"the value does not fit its tag !!{name}")
    return value


def _binary(text: str) -> str:
    """Decode `!!binary`. Helm has only strings, so each byte that is not UTF-8 becomes U+FFFD."""
    digits = re.sub("[\r\n]", "", text)
    if len(digits) % 4 or not re.fullmatch("[A-Za-z0-9+/]*={0,2}", digits):
        raise ValueError("the value tagged !!binary is not base64")
    return without_surrogates(base64.b64decode(digits).decode(errors="surrogateescape"))


def without_surrogates(text: str) -> str:
    return text if text.isascii() else re.sub("[\ud800-\udfff]", "\ufffd", text)


def as_key(value: object) -> str:
    """The string that Helm uses for a map's key: `on` becomes "true", and `0x10` becomes "16"."""
    match value:
        case str():
            return value
        case bool():
            return str(value).lower()
        case int() if value in INT64:
            return str(value)
        case float():
            return _float32_key(value)
    raise ValueError("a key can't be null, a list, a map or a number beyond 64 bits; quote it")


def _float32_key(number: float) -> str:
    single = _to_float32(number)
    if not math.isfinite(single):
        return str(single).replace("inf", ".inf").replace("nan", ".nan")
    roundings = (float(f"{single:.{places}e}") for places in range(9))
    return go_float(next(short for short in roundings if _to_float32(short) == single))


def _to_float32(number: float) -> float:
    try:
        return float(struct.unpack("<f", struct.pack("<f", number))[0])
    except OverflowError:
        return math.copysign(math.inf, number)


def go_float(number: float) -> str:
    """Format a finite number as Go and a chart's template do: 25000000 is `2.5e+07`."""
    shortest = Decimal(repr(number)).normalize()
    exponent = shortest.adjusted()
    if -4 <= exponent < 6:
        return f"{shortest:f}"
    return f"{shortest.scaleb(-exponent):f}e{exponent:+03d}"
