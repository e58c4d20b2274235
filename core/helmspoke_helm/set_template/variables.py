"""Substitutes a cluster's variables into a template.

A variable becomes a string, unless it ends in `|int` or `|bool`. Either way it stays one scalar, so
no label or var can add a key to the values.
"""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

import yaml

from helmspoke_core.faults import Fault, Reason

_VARIABLE = re.compile(r"\$\$\{|\$\{(cluster\.[^}\n]*)(\})?")
_PLACEHOLDER = re.compile(r"helmspoke0variable(\d+)x")
# Helm reads numbers as floats, which hold 15 digits exactly. YAML takes a leading zero for octal.
_TYPES = {
    "int": (
        re.compile(r"0|-?[1-9][0-9]{0,14}"),
        "a whole number of up to 15 digits with no leading zero",
    ),
    "bool": (re.compile("true|false"), "true or false"),
}
_FIELDS = {"name": "metadata.name", "labels": "metadata.labels", "vars": "spec.vars"}


class Variable(NamedTuple):
    """One `${cluster.GROUP.KEY|TYPE}`, with its value for one cluster."""

    text: str
    group: str
    key: str
    type: str
    """Empty for a string."""
    value: str


class TemplateFault(Fault):
    """A mistake in a template. `text` is the part of a key or a string that has the mistake."""

    def __init__(self, message: str, text: str) -> None:
        super().__init__(Reason.TEMPLATE_ERROR, message)
        self.text = text


class UnsetVariable(TemplateFault):
    """A variable names a label or a var that one cluster does not have."""

    def __init__(self, variable: str, group: str, key: str, cluster: str) -> None:
        where = _FIELDS[group]
        message = f"{variable} has no value: add {key} to the {where} of TargetCluster {cluster}"
        super().__init__(message, variable)
        self.group = group
        self.key = key


class WrongType(TemplateFault):
    """One cluster's value for a variable is not of the type that the variable asks for."""

    def __init__(self, variable: Variable, cluster: str) -> None:
        self.problem = f"{variable.text} must be {_TYPES[variable.type][1]}"
        self.field = f"{_FIELDS[variable.group]}.{variable.key}".rstrip(".")
        super().__init__(
            f"{self.problem}, and is {variable.value[:40]!r}: correct {self.field} of "
            f"TargetCluster {cluster}",
            variable.text,
        )


class MisplacedType(TemplateFault):
    """A variable has a type where only text can stand."""

    def __init__(self, variable: Variable, *, in_values: bool) -> None:
        if in_values:
            problem = "is part of a longer text, and only a whole value can have a type"
        else:
            problem = "is in a field for text, and types are for values, valuesYAML and patches"
        super().__init__(f"{variable.text[:80]} {problem}: remove |{variable.type}", variable.text)


@dataclass(frozen=True, slots=True)
class ClusterVariables:
    """The values that `${cluster...}` can have: a cluster's name, labels and vars."""

    name: str
    labels: Mapping[str, str]
    vars: Mapping[str, str]

    def fill(self, text: str, *, typed: bool = False) -> str | int | bool:
        """One string with its variables substituted. Only if `typed` may one have a type."""

        def as_text(match: re.Match[str]) -> str:
            if match[1] is None:
                return "${"
            if (variable := self._look_up(match)).type:
                raise MisplacedType(variable, in_values=typed)
            return variable.value

        whole = _VARIABLE.fullmatch(text)
        if typed and whole and whole[1] and (variable := self._look_up(whole)).type:
            return self.convert(variable)
        return _VARIABLE.sub(as_text, text)

    def convert(self, variable: Variable) -> int | bool:
        """The value of a variable that has a type."""
        if not _TYPES[variable.type][0].fullmatch(variable.value):
            raise WrongType(variable, self.name)
        return int(variable.value) if variable.type == "int" else variable.value == "true"

    def _look_up(self, match: re.Match[str]) -> Variable:
        text, path = match[0], match[1].removeprefix("cluster.")
        if match[2] and (name := path.removeprefix("vars.")) != path and name in self.vars:
            return Variable(text, "vars", name, "", self.vars[name])  # Its key may contain a `|`.
        path, bar, type_ = path.partition("|")
        group, _, key = path.partition(".")
        known = {"labels": self.labels, "vars": self.vars}.get(group)
        if not match[2] or not (path == "name" or (known is not None and key)):
            raise TemplateFault(
                f"{text[:80]} is not a variable: use ${{cluster.name}}, "
                "${cluster.labels.KEY} or ${cluster.vars.KEY}, or write $${ for the text ${",
                text,
            )
        if bar and (type_ not in _TYPES or path != path.strip()):
            message = f"{text[:80]} has no valid type: end it with |int or |bool, with no spaces"
            raise TemplateFault(message, text)
        if known is None:
            return Variable(text, group, key, type_, self.name)
        if key not in known:
            raise UnsetVariable(text, group, key, self.name)
        return Variable(text, group, key, type_, known[key])


def has_variable(tree: Any) -> bool:
    """Whether any string in `tree` contains a variable."""
    if isinstance(tree, str):
        return any(match[1] for match in _VARIABLE.finditer(tree))
    if isinstance(tree, dict):
        return any(map(has_variable, tree.values()))
    return isinstance(tree, list) and any(map(has_variable, tree))


def substitute(tree: Any, variables: ClusterVariables, *, typed: bool = False) -> Any:
    """A copy of parsed JSON with its variables substituted. Their values are not expanded again.

    With `typed`, the tree is a chart's values, in which a variable may have a type.
    """
    if isinstance(tree, str):
        return variables.fill(tree, typed=typed) if "${" in tree else tree
    if isinstance(tree, list):
        return [substitute(item, variables, typed=typed) for item in tree]
    if isinstance(tree, dict):
        return {_key(key): substitute(value, variables, typed=typed) for key, value in tree.items()}
    return tree


def _key(key: str) -> str:
    if "${" not in key:
        return key
    if has_variable(key):
        raise _in_a_key(key)
    return key.replace("$${", "${")


def substitute_in_yaml(text: str, variables: ClusterVariables, field: str) -> str:
    """Substitute in YAML text. A string with a variable is quoted, and the rest is unchanged."""
    return "".join(
        _as_yaml(variables.fill(piece, typed=True)) if is_scalar else piece
        for piece, is_scalar in _pieces(text, field)
    )


def _as_yaml(scalar: str | int | bool) -> str:
    if not isinstance(scalar, str):
        return json.dumps(scalar)
    return yaml.safe_dump(scalar, default_style='"', width=2**30).rstrip("\n")


@lru_cache(maxsize=64)
def _pieces(text: str, field: str) -> tuple[tuple[str, bool], ...]:
    """Split YAML into text to keep (False) and scalars to substitute in (True)."""
    if not has_variable(text):
        return ((text.replace("$${", "${"), False),)
    masked_text: list[str] = []

    def mask(match: re.Match[str]) -> str:
        """Hide a variable from the YAML scanner: its brace would end a scalar inside `{...}`."""
        masked_text.append(match[0])
        return f"helmspoke0variable{len(masked_text) - 1}x"

    def unmask(piece: str) -> str:
        return _PLACEHOLDER.sub(lambda match: masked_text[int(match[1])], piece)

    masked, pieces, done, in_key = _VARIABLE.sub(mask, text), [], 0, False
    for token in _tokens(masked, field, text):
        if isinstance(token, yaml.ScalarToken) and _PLACEHOLDER.search(token.value):
            if in_key and has_variable(unmask(token.value)):
                raise _in_a_key(unmask(token.value))
            start, end = token.start_mark.index, token.end_mark.index
            pieces += [(unmask(masked[done:start]), False), (unmask(token.value), True)]
            done = end - 1 if masked[end - 1] == "\n" else end  # Keep a block's last newline.
        if not isinstance(token, yaml.TagToken | yaml.AnchorToken):
            in_key = isinstance(token, yaml.KeyToken)
    return (*pieces, (unmask(masked[done:]), False))


def _tokens(masked: str, field: str, text: str) -> list[Any]:
    try:
        return list(yaml.scan(masked, yaml.SafeLoader))
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        where = f" at line {mark.line + 1}" if mark else ""
        message = f"{field} holds variables, and is not valid YAML{where}: correct it"
        raise TemplateFault(message, text) from None


def _in_a_key(key: str) -> Fault:
    message = f"The key {key[:80]} holds a variable: variables can stand only in values"
    return TemplateFault(message, key)
