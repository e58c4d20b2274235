"""Finds the values for which Flux and Helmspoke would let different inputs win.

In Helmspoke, a `targetPath` always wins. Flux applies the entries in order, and then merges the
inline values over the result. So under Flux, a `targetPath` wins only if it was written into a map
that the result still shares with the inline values.
"""

from collections.abc import Sequence

from helmspoke_cli.migrate.plan import Notes, Severity
from helmspoke_core.api.base import Json
from helmspoke_helm.values.paths import Path, format_path, parse_path


def effective_entries(entries: Sequence[Json], inline: Json, notes: Notes) -> list[Json]:
    """`valuesFrom`, without the entries that never took effect under Flux."""
    kept = []
    for index, entry in enumerate(entries):
        if "targetPath" not in entry:
            kept.append(entry)
            continue
        field, target = ("spec", "valuesFrom", index), entry["targetPath"]
        earlier, later = entries[:index], entries[index + 1 :]
        try:
            path = parse_path(target)
        except ValueError as error:
            notes.add(Severity.LEFT_OUT, (*field, "targetPath"), str(error))
            continue
        is_inline = _sets_path(inline, path)
        unshared = any("targetPath" in e and not e.get("optional") for e in earlier)
        if is_inline and (len(path) == 1 or unshared):
            text = f"dropped: under Flux spec.values overrode {target}, and here this entry would"
            notes.add(Severity.DIFFERS, field, text)
            continue
        kept.append(entry)
        if is_inline and earlier:
            text = (
                f"it now sets {target}. Under Flux spec.values did, if an earlier entry supplied "
                "the map that holds that key: remove the one that should lose"
            )
            notes.add(Severity.SUSPENDED, field, text)
        elif (items := _outgrown_list(inline, path)) and (earlier or len(items) == 1):
            text = (
                f"it now adds to the list {format_path(items)}. Under Flux the list in spec.values "
                "could replace the longer one: remove this entry, or add its item there"
            )
            notes.add(Severity.SUSPENDED, field, text)
        elif not is_inline and (files := [e for e in later if "targetPath" not in e]):
            names = ", ".join(f"{e['kind']} {e['name']}" for e in files)
            text = f"it wins over {names}, which under Flux could override {target}"
            notes.add(Severity.DIFFERS, field, text)
    return kept


def _sets_path(tree: object, path: Path) -> bool:
    """Whether the inline values set this path.

    An item of a list doesn't count. Flux always shares lists, so the `targetPath` won there.
    """
    for step in path:
        if not isinstance(tree, dict) or step not in tree:
            return False
        tree = tree[step]
    return True


def _outgrown_list(tree: object, path: Path) -> Path:
    """The path of the inline list that `path` would extend, or an empty path.

    Flux makes a new list when it extends one, so that list is not shared with the inline values.
    """
    for depth, step in enumerate(path):
        if isinstance(tree, list) and isinstance(step, int):
            return path[:depth] if step >= len(tree) else ()
        tree = tree.get(step) if isinstance(tree, dict) else None
    return ()
