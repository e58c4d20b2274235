"""Combines a release's inputs into the values file and flags that Helm is given.

Helm reads every number in a file as a float, and only a `--set` argument as an integer. A chart can
see the difference: 25000000 is printed as `2.5e+07` or as `25000000`. So in a composed tree, each
number has the Python type (float or int) that the chart will see.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from helmspoke_core.faults import Fault, Reason
from helmspoke_helm.values.paths import Path, format_path
from helmspoke_helm.values.target_path import TargetPathValue
from helmspoke_helm.values.trees import Json, merge_into
from helmspoke_helm.values.writing import write_values

# Keeps the command line well within what any system allows.
_MAX_INTEGERS = 1000


@dataclass(frozen=True, repr=False, eq=False)
class ComposedValues:
    """A release's final values. Every field may contain secrets."""

    tree: Json
    file: bytes
    """The values file, for `helm -f -`."""
    flags: tuple[str, ...]
    """A `--set=PATH=N` for each integer, because Helm has no other way to receive an integer."""

    @property
    def canonical(self) -> bytes:
        """Bytes that are equal exactly when the chart sees the same values.

        The file is enough for that, because it writes 1 and 1.0 differently.
        """
        return self.file

    def matches(self, config: Json | None) -> bool:
        """Whether the `config` of a Helm record equals these values.

        The record is JSON, which doesn't say whether a whole number was an integer or a float.
        """
        return _same(self.tree, config or {})


def compose(layers: Sequence[Json], target_paths: Sequence[TargetPathValue]) -> ComposedValues:
    """Merge the layers in order, and then set the `targetPath` values in order."""
    try:
        merged: Json = {}
        for layer in layers:
            merge_into(merged, layer)
        tree: Json = _with_floats(merged)
        for target_path in target_paths:
            target_path.apply(tree)
        return ComposedValues(tree, write_values(tree), _flags(tree) if target_paths else ())
    except RecursionError:
        problem = "the values are nested too deeply; flatten them"
    except (OverflowError, ValueError):
        problem = "the values hold a number that is too large for Helm; quote it"
    raise Fault(Reason.VALUES_ERROR, problem)


def _with_floats(value: Any) -> Any:
    """A deep copy with every integer as a float. Two uses of a YAML anchor share nothing."""
    if isinstance(value, dict):
        return {key: _with_floats(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_with_floats(item) for item in value]
    return float(value) if type(value) is int else value


def _flags(tree: Json) -> tuple[str, ...]:
    integers = sorted(_integers(tree, ()))
    if len(integers) > _MAX_INTEGERS:
        raise Fault(
            Reason.VALUES_ERROR,
            f"the targetPath entries set more than {_MAX_INTEGERS} integers; "
            "put long lists in a values file",
        )
    return tuple(f"--set={format_path(path)}={number}" for path, number in integers)


def _integers(value: Any, path: Path) -> Iterator[tuple[Path, int]]:
    if type(value) is int:
        yield path, value
    elif isinstance(value, dict | list):
        for step, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _integers(item, (*path, step))


def _same(ours: Any, stored: Any) -> bool:
    if isinstance(ours, dict) and isinstance(stored, dict):
        return ours.keys() == stored.keys() and all(_same(ours[key], stored[key]) for key in ours)
    if isinstance(ours, list) and isinstance(stored, list):
        return len(ours) == len(stored) and all(map(_same, ours, stored))
    if isinstance(ours, float) and type(stored) is int:
        # Go writes a large float as its shortest digits, padded with zeros.
        return ours == float(str(stored))
    return isinstance(ours, bool) == isinstance(stored, bool) and bool(ours == stored)
