"""`targetPath`: sets one path in the values to the content of a ConfigMap's or Secret's key.

Flux passes `PATH=CONTENT` to Helm's `--set` parser, so a comma in the content starts another
assignment. Here the content gets the same types as in Flux, but it can never set another path.
"""

import json
import re
from dataclasses import dataclass, field
from typing import Any

from helmspoke_core.faults import Fault, Reason
from helmspoke_helm.values.paths import Path, format_path, parse_path, unescape
from helmspoke_helm.values.scalars import INT64, Scalar
from helmspoke_helm.values.trees import Json

_WORDS: dict[str, Scalar] = {"true": True, "false": False, "null": None, "0": 0}
_INTEGER = re.compile(r"(?!0)([-+]?)0*([1-9][0-9]{0,18}|0)")
_SCALAR = re.compile(r"((?:[^\\,]|\\.?)*+),?", re.DOTALL)
_LIST = re.compile(r"\{((?:[^\\}]|\\.)*+)\},?", re.DOTALL)
_ITEM = re.compile(r"((?:[^\\,]|\\.)*+),", re.DOTALL)


@dataclass(frozen=True)
class TargetPathValue:
    """The content that one `targetPath` entry sets, and the path that it is set at.

    No error message quotes the content, whether or not it is `secret`.
    """

    path: str
    content: bytes = field(repr=False)
    literal: bool
    """Whether the content is used as a string, with no conversion."""
    where: str
    """The name of the input, for messages."""
    secret: bool
    is_json: bool = False
    """Whether the content is a JSON document that Helmspoke wrote, which is set as a whole."""

    @property
    def steps(self) -> Path:
        try:
            return parse_path(self.path)
        except ValueError as error:
            raise self._fault(f"it is not a path: {error}") from None

    @property
    def value(self) -> Scalar | list[Scalar] | Json:
        if self.is_json:
            document: Scalar | list[Scalar] | Json = json.loads(self.content)
            return document
        try:
            text = self.content.decode()
            return text if self.literal else parse_content(text)
        except UnicodeDecodeError:
            problem = "the content is not UTF-8 text, which values must be; store it as base64"
        except ValueError as error:
            problem = f"{error}; set 'literal: true' to pass the content as it is"
        raise self._fault(problem)

    def apply(self, tree: Json) -> None:
        """Set the value in `tree`, creating maps and lists along the path as `--set` does."""
        steps = self.steps
        parent: Any = tree
        for position, step in enumerate(steps[:-1], 1):
            kind = list if isinstance(steps[position], int) else dict
            if _is_vacant(parent, step, kind):
                _put(parent, step, kind())
            parent = parent[step]
            if not isinstance(parent, kind):
                raise self._fault(
                    f"an earlier input set {format_path(steps[:position])} to something that is "
                    f"not a {'list' if kind is list else 'map'}; change that input or the path"
                )
        _put(parent, steps[-1], self.value)

    def _fault(self, problem: str) -> Fault:
        return Fault(Reason.VALUES_ERROR, f"{self.where}, targetPath {self.path}: {problem}")


def _is_vacant(parent: Any, step: str | int, kind: type) -> bool:
    """Whether a new map or list must be created at `step`.

    Helm never replaces the value of an existing key in order to follow a path, but it does replace
    an item of a list.
    """
    if isinstance(step, str):
        return step not in parent
    if step >= len(parent) or parent[step] is None:
        return True
    return kind is dict and not isinstance(parent[step], dict)


def _put(parent: Any, step: str | int, value: object) -> None:
    if isinstance(step, int):
        parent.extend([None] * (step + 1 - len(parent)))
    parent[step] = value


def parse_content(content: str) -> Scalar | list[Scalar]:
    """Convert content that is not `literal` to a number, boolean, string or list, as Flux does.

    Raises ValueError if the content is not exactly one value.
    """
    quoted = content.startswith(("'", '"')) and content[0] == content[-1]
    if quoted:
        content = content.strip("'\"")
    convert = unescape if quoted else _scalar
    if not content.startswith("{"):
        if match := _SCALAR.fullmatch(content):
            return convert(match[1])
        raise ValueError("the content has a comma, which would start a second key")
    if match := _LIST.fullmatch(content):
        return [convert(item) for item in _ITEM.findall(match[1] + ",")]
    raise ValueError("the content starts with '{' but is not one list, such as {a,b}")


def _scalar(escaped: str) -> Scalar:
    text = unescape(escaped)
    if (match := _INTEGER.fullmatch(text)) and (number := int(match[1] + match[2])) in INT64:
        return number
    return _WORDS.get(text.casefold(), text)
