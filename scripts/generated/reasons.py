"""docs/reasons.md, from the table in `helmspoke_core.reasons`."""

from generated import ROOT, Files
from generated.markdown import page, table
from helmspoke_core.reasons import CLIENT_REASONS, GROUPS

_INTRODUCTION = """\
# Status reasons

This page lists every `reason` that a condition can have, and what to do about it. The condition's
message names the object and the cause. `helmspoke why NAME` follows the cause through dependencies.
`make generate` writes this page from `core/helmspoke_core/reasons.py`.

A release or set that is not Ready has a second condition. It is `Reconciling=True` while Helmspoke
waits or retries, and `Stalled=True` if only a person can fix the cause.

Each reason has one of four classes:

- **Healthy**: nothing is wrong.
- **Waiting**: work is under way, or the object waits for something else. It has not failed.
- **Failing**: something failed or is in the way. Work continues when a retry succeeds or the cause
  ends.
- **Stalled**: it needs a person, because no retry can fix it."""

_CLIENT_NOTE = "No status holds these reasons. The `helmspoke` commands conclude them."


def files() -> Files:
    blocks = [_INTRODUCTION]
    for group in GROUPS:
        rows = (
            (f"`{reason}`", info.category.value, info.meaning, info.remedy)
            for reason, info in group.reasons.items()
        )
        blocks += [
            f"## {group.title}",
            group.note,
            table(("Reason", "Class", "Meaning", "Remedy"), rows),
        ]
    concluded = (f"- `{name}`: {i.meaning}. {i.remedy}." for name, i in CLIENT_REASONS.items())
    blocks += ["## Shown only by commands", _CLIENT_NOTE, "\n".join(concluded)]
    yield ROOT / "docs" / "reasons.md", page(blocks)
