"""What `graph` prints: a tree, Mermaid, DOT or a document. Dependencies come before dependents."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from helmspoke_cli.operate.views import formatting
from helmspoke_cli.operate.views.explanation import summary
from helmspoke_cli.output import Line, Span
from helmspoke_core.api.base import Json
from helmspoke_core.api.kinds import HELM_RELEASE_SET, Ref
from helmspoke_core.fleet.graph import Edge, Graph
from helmspoke_core.fleet.objects import HubObject

_FILLS = {"green": "#d3f2d9", "yellow": "#fff2c2", "red": "#fbd5d5"}


class _Branch(NamedTuple):
    """A node of the tree that has yet to be printed."""

    ref: Ref
    label: str = ""
    lead: str = ""
    """The tree's lines to the left of the node."""
    margin: str = ""
    """The tree's lines to the left of the node's own branches."""
    path: tuple[Ref, ...] = ()


def tree(graph: Graph, namespace: str) -> Iterator[Line]:
    """A tree with each node's dependents beneath it. A repeated node is expanded only once."""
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
    """Follow dependencies from `ref` to one that has none or, in a cycle, to the first repeat."""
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


def _node(item: HubObject, namespace: str, branch: _Branch, again: str) -> Line:
    remarks = filter(None, [*formatting.flags(item), branch.label, again])
    return [
        Span(branch.lead, "dim"),
        formatting.mark(item),
        Span(f" {_name(item.ref, namespace)}", "bold"),
        f" {formatting.place(item)}".rstrip() + ": ",
        formatting.state(item),
        Span("".join(f" ({remark})" for remark in remarks), "dim"),
    ]


def _name(ref: Ref, namespace: str) -> str:
    name = ref.key.name if ref.key.namespace == namespace else str(ref.key)
    return f"set {name}" if ref.kind == HELM_RELEASE_SET.name else name


def _label(edge: Edge) -> str:
    if edge.to_child:
        return "member"
    return f"reads {', '.join(edge.outputs)}" if edge.outputs else ""


def _caption(item: HubObject, namespace: str) -> list[str]:
    """The lines of a node's box. They have only names and reasons, which need no escaping."""
    reason = "".join(filter(str.isalnum, item.cause.reason if item.troubled else item.state))
    return list(filter(None, [_name(item.ref, namespace), formatting.place(item), reason]))


def _numbered(graph: Graph) -> dict[Ref, str]:
    return {ref: f"n{number}" for number, ref in enumerate(graph.nodes, 1)}


def mermaid(graph: Graph, namespace: str) -> Iterator[Line]:
    ids = _numbered(graph)
    yield "flowchart LR"
    for ref, item in graph.nodes.items():
        caption = "<br>".join(_caption(item, namespace))
        yield f'  {ids[ref]}["{caption}"]:::{formatting.colour(item)}'
    for edge in graph.edges:
        # In a set's template, an output name with a variable can contain any character.
        text = re.sub(r"[^-.,\w ]", lambda found: f"#{ord(found[0])};", _label(edge))
        label = f'|"{text}"|' if text else ""
        yield f"  {ids[edge.before]} {'-.->' if edge.to_child else '-->'}{label} {ids[edge.after]}"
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
        yield f'  {ids[ref]} [label="{caption}", fillcolor="{_FILLS[formatting.colour(item)]}"];'
    for edge in graph.edges:
        style = ", style=dashed" if edge.to_child else ""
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
                "member": e.to_child,
            }
            for e in graph.edges
        ],
    }
