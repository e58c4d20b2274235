"""Finds which input set each key of a release's values. The result contains no value."""

from collections.abc import Iterator, Sequence

from helmspoke_helm.values.paths import Path, format_path
from helmspoke_helm.values.target_path import TargetPathValue
from helmspoke_helm.values.trees import Json, merge_into

_MAX_CHARACTERS = 2_000_000


def origins(
    layers: Sequence[tuple[str, Json]], target_paths: Sequence[TargetPathValue]
) -> dict[str, str]:
    """The name of the input that set each leaf, by the leaf's path, sorted by path.

    A list counts as one leaf, because an input replaces it whole. So neither its length nor its
    items are revealed. A `targetPath` into a list gets its own entry, in addition to the list's. In
    a very large tree, the maps below some depth count as leaves too.
    """
    depth = _affordable_depth([layer for _, layer in layers])
    merged: Json = {}
    last_to_set: dict[Path, str] = {}
    for where, layer in layers:
        merge_into(merged, layer)
        last_to_set.update((path, where) for path, _ in _leaves(layer, depth))
    leaves = dict(_leaves(merged, depth))
    found = {path: last_to_set[path] for path in leaves}
    for target_path in target_paths:
        steps = target_path.steps
        found = {
            path: where
            for path, where in found.items()
            if not _within(path, steps) and (leaves.get(path) or not _within(steps, path))
        }
        found[steps] = target_path.where
    return dict(sorted((format_path(path), where) for path, where in found.items()))


def _affordable_depth(trees: Sequence[Json]) -> int:
    """The greatest depth at which the total length of all paths stays within the limit.

    Each path repeats the keys above it, so the paths of a small file could take gigabytes.
    """
    level, depth, spent = [(tree, 0) for tree in trees], 0, 0
    while level:
        nodes = [(v, above + len(key) + 1) for tree, above in level for key, v in tree.items()]
        spent += sum(length for _, length in nodes)
        if spent > _MAX_CHARACTERS:
            break
        level, depth = [node for node in nodes if isinstance(node[0], dict)], depth + 1
    return max(depth, 1)


def _leaves(tree: Json, depth: int, prefix: Path = ()) -> Iterator[tuple[Path, bool]]:
    """Each leaf's path, and whether the leaf is a list or a map that is not empty."""
    for key, value in tree.items():
        if isinstance(value, dict) and value and depth > 1:
            yield from _leaves(value, depth - 1, (*prefix, key))
        else:
            yield (*prefix, key), isinstance(value, list | dict) and bool(value)


def _within(path: Path, ancestor: Path) -> bool:
    return path[: len(ancestor)] == ancestor
