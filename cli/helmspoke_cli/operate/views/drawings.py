"""A graph as a tree, as Mermaid and as DOT. Each reads in the order of installation."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from helmspoke_cli.operate.graph import Edge, Graph
from helmspoke_cli.operate.items import Item, Ref
from helmspoke_cli.operate.views import words
from helmspoke_cli.operate.views.explanation import summary
from helmspoke_cli.output import Line, Span
from helmspoke_core.api.base import Json
from helmspoke_core.api.kinds import HELM_RELEASE_SET

_FILLS = {"green": "#d3f2d9", "yellow": "#fff2c2", "red": "#fbd5d5"}


class _Branch(NamedTuple):
    ref: Ref
    label: str = ""
    lead: str = ""
    """What is drawn before it."""
    margin: str = ""
    """What is drawn before its own branches."""
    path: tuple[Ref, ...] = ()


def tree(graph: Graph, namespace: str) -> Iterator[Line]:
    """Beneath each node is what waits for it. A node that recurs is opened only once."""
    onward: dict[Ref, list[Edge]] = defaultdict(list)
    for edge in graph.edges:
        onward[edge.before].append(edge)
    needs = {edge.after: edge.before for edge in graph.edges}
    shown: set[Ref] = set()
    for ref in sorted(graph.nodes, key=lambda ref: ref in needs):
        pending = [] if ref in shown else [_Branch(_root(ref, needs))]
        while pending:
            branch = pending.pop()
            again = "cycle" if branch.ref in branch.path else "see above" * (branch.ref in shown)
            yield _node(graph.nodes[branch.ref], namespace, branch, again)
            if not again:
                shown.add(branch.ref)
                pending += reversed(list(_branches(branch, onward[branch.ref])))


def _root(ref: Ref, needs: Mapping[Ref, Ref]) -> Ref:
    """Going back through dependencies, the one that has none, or else the first that recurs."""
    seen = set()
    while ref in needs and ref not in seen:
        seen.add(ref)
        ref = needs[ref]
    return ref


def _branches(parent: _Branch, edges: list[Edge]) -> Iterator[_Branch]:
    for edge in edges:
        lead, margin = ("└─ ", "   ") if edge is edges[-1] else ("├─ ", "│  ")
        path = (*parent.path, parent.ref)
        yield _Branch(edge.after, _label(edge), parent.margin + lead, parent.margin + margin, path)


def _node(item: Item, namespace: str, branch: _Branch, again: str) -> Line:
    remarks = filter(None, [*words.flags(item), branch.label, again])
    return [
        Span(branch.lead, "dim"),
        words.mark(item),
        Span(f" {_name(item.ref, namespace)}", "bold"),
        f" {words.place(item)}".rstrip() + ": ",
        Span(words.state(item), words.colour(item)),
        Span("".join(f" ({remark})" for remark in remarks), "dim"),
    ]


def _name(ref: Ref, namespace: str) -> str:
    name = ref.key.name if ref.key.namespace == namespace else str(ref.key)
    return f"set {name}" if ref.kind == HELM_RELEASE_SET else name


def _label(edge: Edge) -> str:
    if edge.member:
        return "member"
    return f"reads {', '.join(edge.outputs)}" if edge.outputs else ""


def _caption(item: Item, namespace: str) -> list[str]:
    """Names and reasons only: these hold nothing that Mermaid or DOT would take for syntax."""
    reason = "".join(filter(str.isalnum, words.state(item)))
    return list(filter(None, [_name(item.ref, namespace), words.place(item), reason]))


def _numbered(graph: Graph) -> dict[Ref, str]:
    return {ref: f"n{number}" for number, ref in enumerate(graph.nodes, 1)}


def mermaid(graph: Graph, namespace: str) -> Iterator[Line]:
    ids = _numbered(graph)
    yield "flowchart LR"
    for ref, item in graph.nodes.items():
        yield f'  {ids[ref]}["{"<br>".join(_caption(item, namespace))}"]:::{words.colour(item)}'
    for edge in graph.edges:
        # In a set's template, the name of an output that holds a variable may hold anything.
        text = re.sub(r"[^-.,\w ]", lambda found: f"#{ord(found[0])};", _label(edge))
        label = f'|"{text}"|' if text else ""
        yield f"  {ids[edge.before]} {'-.->' if edge.member else '-->'}{label} {ids[edge.after]}"
    for colour, fill in _FILLS.items():
        yield f"  classDef {colour} fill:{fill},color:#000"


def dot(graph: Graph, namespace: str) -> Iterator[Line]:
    ids = _numbered(graph)
    yield from (
        "digraph helmspoke {",
        "  rankdir=LR;",
        '  node [shape=box, style="rounded,filled"];',
    )
    for ref, item in graph.nodes.items():
        caption = "\\n".join(_caption(item, namespace))
        yield f'  {ids[ref]} [label="{caption}", fillcolor="{_FILLS[words.colour(item)]}"];'
    for edge in graph.edges:
        style = ", style=dashed" if edge.member else ""
        label = re.sub(r'["\\]', r"\\\g<0>", _label(edge))
        yield f'  {ids[edge.before]} -> {ids[edge.after]} [label="{label}"{style}];'
    yield "}"


def document(graph: Graph) -> Json:
    return {
        "nodes": [{"id": str(ref), **summary(item)} for ref, item in graph.nodes.items()],
        "edges": [
            {
                "from": str(e.before),
                "to": str(e.after),
                "outputs": list(e.outputs),
                "member": e.member,
            }
            for e in graph.edges
        ],
    }
