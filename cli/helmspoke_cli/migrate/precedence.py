"""Where Flux and Helmspoke would let different inputs win.

Here a `targetPath` always wins. Flux takes the entries in order and lays inline values over the
result, so a `targetPath` survives there only if it was written into a map that the result still
shares with the inline values.
"""

from collections.abc import Sequence

from helmspoke_cli.migrate.plan import Notes, Weight
from helmspoke_core.api.base import Json
from helmspoke_helm.values.paths import Path, format_path, parse_path


def effective_entries(entries: Sequence[Json], inline: Json, notes: Notes) -> list[Json]:
    """`valuesFrom`, less the entries that never took effect under Flux."""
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
            notes.add(Weight.LEFT_OUT, (*field, "targetPath"), str(error))
            continue
        is_inline = _holds(inline, path)
        unshared = any("targetPath" in e and not e.get("optional") for e in earlier)
        if is_inline and (len(path) == 1 or unshared):
            text = f"dropped: under Flux spec.values overrode {target}, and here this entry would"
            notes.add(Weight.DIFFERS, field, text)
            continue
        kept.append(entry)
        if is_inline and earlier:
            text = (
                f"it now sets {target}. Under Flux spec.values did, if an earlier entry supplied "
                "the map that holds that key: remove the one that should lose"
            )
            notes.add(Weight.HELD, field, text)
        elif (items := _outgrown_list(inline, path)) and (earlier or len(items) == 1):
            text = (
                f"it now adds to the list {format_path(items)}. Under Flux the list in spec.values "
                "could replace the longer one: remove this entry, or add its item there"
            )
            notes.add(Weight.HELD, field, text)
        elif not is_inline and (files := [e for e in later if "targetPath" not in e]):
            names = ", ".join(f"{e['kind']} {e['name']}" for e in files)
            text = f"it wins over {names}, which under Flux could override {target}"
            notes.add(Weight.DIFFERS, field, text)
    return kept


def _holds(tree: object, path: Path) -> bool:
    """An item of a list doesn't count: Flux shares lists always, so the `targetPath` won."""
    for step in path:
        if not isinstance(tree, dict) or step not in tree:
            return False
        tree = tree[step]
    return True


def _outgrown_list(tree: object, path: Path) -> Path:
    """The inline list whose end the path is beyond. A longer list is a new one, and not shared."""
    for depth, step in enumerate(path):
        if isinstance(tree, list) and isinstance(step, int):
            return path[:depth] if step >= len(tree) else ()
        tree = tree.get(step) if isinstance(tree, dict) else None
    return ()
