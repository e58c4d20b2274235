"""Merges a changed manifest into a live object, as client-side apply does. It is pure."""

from typing import Any

from helmspoke_agent.plans.diff import item_key


def three_way(old: Any, new: Any, live: Any) -> Any:
    """`live` with all that `new` sets, and without what only `old` has set."""
    if isinstance(new, dict) and isinstance(live, dict):
        old = old if isinstance(old, dict) else {}
        kept = {key: item for key, item in live.items() if key in new or key not in old}
        merged = kept | {key: three_way(old.get(key), new[key], live.get(key)) for key in new}
        if isinstance(strategy := new.get("strategy"), dict) and strategy != old.get("strategy"):
            # A Deployment's strategy is a union: a new one drops the defaults of the old one.
            merged["strategy"] = {key: merged["strategy"].get(key) for key in strategy}
        return {key: item for key, item in merged.items() if item is not None}
    if isinstance(new, list) and isinstance(live, list):
        old = old if isinstance(old, list) else []
        if key := item_key(old, new, live):
            by_name = [{item[key]: item for item in side} for side in (old, new, live)]
            merged = three_way(*by_name)
            return [merged[name] for name in by_name[1] | merged]
        if len(new) == len(live) == len(old):
            return list(map(three_way, old, new, live))
    return new
