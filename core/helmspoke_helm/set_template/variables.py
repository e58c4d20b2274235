"""Substitutes a cluster's variables into a template. A variable always becomes a string."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import yaml

from helmspoke_core.faults import Fault, Reason

_VARIABLE = re.compile(r"\$\$\{|\$\{(cluster\.[^}\n]*)(\})?")
_PLACEHOLDER = re.compile(r"helmspoke0variable(\d+)x")


class TemplateFault(Fault):
    """A mistake in a template. `text` is the part of a key or a string that has the mistake."""

    def __init__(self, message: str, text: str) -> None:
        super().__init__(Reason.TEMPLATE_ERROR, message)
        self.text = text


class UnsetVariable(TemplateFault):
    """A variable names a label or a var that one cluster does not have."""

    def __init__(self, variable: str, group: str, key: str, cluster: str) -> None:
        where = "metadata.labels" if group == "labels" else "spec.vars"
        message = f"{variable} has no value: add {key} to the {where} of TargetCluster {cluster}"
        super().__init__(message, variable)
        self.group = group
        self.key = key


@dataclass(frozen=True, slots=True)
class ClusterVariables:
    """The values that `${cluster...}` can have: a cluster's name, labels and vars."""

    name: str
    labels: Mapping[str, str]
    vars: Mapping[str, str]

    def value_of(self, match: re.Match[str]) -> str:
        if match[1] is None:
            return "${"
        if match[0] == "${cluster.name}":
            return self.name
        group, _, key = match[1].removeprefix("cluster.").partition(".")
        known = {"labels": self.labels, "vars": self.vars}.get(group)
        if known is None or not key or not match[2]:
            raise TemplateFault(
                f"{match[0][:80]} is not a variable: use ${{cluster.name}}, "
                "${cluster.labels.KEY} or ${cluster.vars.KEY}, or write $${ for the text ${",
                match[0],
            )
        if key not in known:
            raise UnsetVariable(match[0], group, key, self.name)
        return known[key]


def has_variable(tree: Any) -> bool:
    """Whether any string in `tree` contains a variable."""
    if isinstance(tree, str):
        return any(match[1] for match in _VARIABLE.finditer(tree))
    if isinstance(tree, dict):
        return any(map(has_variable, tree.values()))
    return isinstance(tree, list) and any(map(has_variable, tree))


def substitute(tree: Any, variables: ClusterVariables) -> Any:
    """A copy of parsed JSON with its variables substituted. Their values are not expanded again."""
    if isinstance(tree, str):
        return _VARIABLE.sub(variables.value_of, tree)
    if isinstance(tree, list):
        return [substitute(item, variables) for item in tree]
    if isinstance(tree, dict):
        return {_key(key, variables): substitute(value, variables) for key, value in tree.items()}
    return tree


def _key(key: str, variables: ClusterVariables) -> str:
    if "${" not in key:
        return key
    if has_variable(key):
        raise _in_a_key(key)
    return _VARIABLE.sub(variables.value_of, key)


def substitute_in_yaml(text: str, variables: ClusterVariables, field: str) -> str:
    """Substitute in YAML text. A scalar with a variable is quoted, and the rest is unchanged."""
    return "".join(
        _quoted(_VARIABLE.sub(variables.value_of, piece)) if is_scalar else piece
        for piece, is_scalar in _pieces(text, field)
    )


def _quoted(text: str) -> str:
    return yaml.safe_dump(text, default_style='"', width=2**30).rstrip("\n")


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
