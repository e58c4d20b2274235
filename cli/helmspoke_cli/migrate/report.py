"""A plan's notes and steps, as text for the person who migrates."""

import textwrap
from collections import Counter
from collections.abc import Iterator
from itertools import groupby

from helmspoke_cli.migrate.plan import MigrationPlan, Severity
from helmspoke_cli.output import Line, Span

_COLOURS = {Severity.LEFT_OUT: "red", Severity.SUSPENDED: "yellow"}
_WIDTH = 100


def report(plan: MigrationPlan) -> Iterator[Line]:
    counts = Counter(each["kind"] for each in plan.objects)
    yield f"Wrote {', '.join(f'{n} {kind}' for kind, n in counts.items()) or 'nothing'}."
    left_out = {note.subject for note in plan.notes if note.severity is Severity.LEFT_OUT}
    headed = [
        (Severity.LEFT_OUT, note)
        if note.subject in left_out and note.severity is not Severity.INPUT
        else (note.severity, note)
        for note in plan.notes
    ]
    for severity in Severity:
        if notes := [note for heading, note in headed if heading is severity]:
            yield ""
            yield [Span(f"{severity.value}:", _COLOURS.get(severity, "bold"))]
        for subject, group in groupby(notes, lambda note: note.subject):
            yield f"  {subject}"
            for note in group:
                yield from _wrapped(": ".join(filter(None, [note.field, note.text])), "    - ")
    if plan.steps:
        yield ""
        yield [Span("In this order, with the objects saved as FILE:", "bold")]
    for number, step in enumerate(plan.steps, 1):
        yield from _wrapped(step.text, f"  {number}. ")
        yield from (f"     - {item}" for item in step.items)
        yield from (f"       {command}" for command in step.commands)


def _wrapped(text: str, marker: str) -> list[str]:
    return textwrap.wrap(
        text,
        _WIDTH,
        initial_indent=marker,
        subsequent_indent=" " * len(marker),
        break_long_words=False,
        break_on_hyphens=False,
    )
