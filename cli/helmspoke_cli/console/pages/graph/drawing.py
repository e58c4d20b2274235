"""Joins a layout with the objects' names and states, for `templates/graph/drawing.html`."""

from collections.abc import Sequence
from dataclasses import dataclass

from helmspoke_cli.console.fleet.tones import Tone, tone_of
from helmspoke_cli.console.pages.graph.choice import Group, what_fits
from helmspoke_cli.console.pages.graph.layout import Box, Route, lay_out
from helmspoke_cli.operate.views import formatting
from helmspoke_core.api.kinds import HELM_RELEASE_SET, Ref
from helmspoke_core.fleet.graph import Edge, Graph, reachable
from helmspoke_core.fleet.objects import HubObject
from helmspoke_core.reasons import ClientReason

# The server can't measure text, so these widths are estimates. A node clips what is longer.
_LETTER, _SMALL_LETTER, _MONO_LETTER = 7.6, 6.6, 7.0
_PADDING = 26
_NARROWEST, _WIDEST = 184, 256
_LONGEST_LABEL = 26


@dataclass(frozen=True, slots=True)
class Node:
    """A release or a set, in its box."""

    item: HubObject
    box: Box
    name: str
    place: str
    tone: Tone
    state: str
    description: str
    """All of it in full, for a tooltip and a screen reader."""
    is_set: bool
    is_centre: bool
    left_out: int
    """How many of its neighbours are not drawn."""


@dataclass(frozen=True, slots=True)
class Line:
    """An edge, on its route."""

    before: HubObject
    after: HubObject
    route: Route
    kind: str
    """`dependency`, `output` or `member`."""
    outputs: Sequence[str]
    label: str
    is_blocked: bool
    in_cycle: bool


@dataclass(frozen=True, slots=True)
class Drawing:
    """One group of joined nodes."""

    width: int
    height: int
    nodes: Sequence[Node]
    """From left to right, which is also the order of the keyboard's focus."""
    lines: Sequence[Line]
    left_out: int


def draw(group: Group, within: str, centre: Ref | None = None) -> Drawing:
    """A node's namespace is shown unless it is `within`."""
    graph, left_out = what_fits(group)
    numbers = {ref: number for number, ref in enumerate(graph.nodes)}
    cyclic = _in_cycles(graph)
    labels = [_label(edge, edge in cyclic) for edge in graph.edges]
    layout = lay_out(
        [_width(item, within) for item in graph.nodes.values()],
        [(numbers[edge.before], numbers[edge.after]) for edge in graph.edges],
        [round(len(label) * _MONO_LETTER) + 16 if label else 0 for label in labels],
    )
    nodes = [
        _node(item, box, within, ref == centre, left_out[ref])
        for (ref, item), box in zip(graph.nodes.items(), layout.boxes, strict=True)
    ]
    lines = [
        Line(
            graph.nodes[edge.before],
            graph.nodes[edge.after],
            route,
            "member" if edge.to_child else "output" if edge.outputs else "dependency",
            edge.outputs,
            label,
            (edge.before, edge.after) in graph.blocked,
            edge in cyclic,
        )
        for edge, route, label in zip(graph.edges, layout.routes, labels, strict=True)
    ]
    nodes.sort(key=lambda node: node.box)
    return Drawing(layout.width, layout.height, nodes, lines, len(group.graph.nodes) - len(nodes))


def _in_cycles(graph: Graph) -> set[Edge]:
    links = [(edge.before, edge.after) for edge in graph.edges]
    onward = {ref: reachable({ref}, links) for ref in graph.nodes}
    return {edge for edge in graph.edges if edge.before in onward[edge.after]}


def _label(edge: Edge, in_cycle: bool) -> str:
    if edge.to_child:
        return "member"
    if edge.before == edge.after:
        return "needs itself"
    label = ", ".join(edge.outputs)
    if len(label) > _LONGEST_LABEL:
        more = f" +{len(edge.outputs) - 1}" if edge.outputs[1:] else ""
        label = _cut(edge.outputs[0], _LONGEST_LABEL - len(more)) + more
    return " · ".join(filter(None, (label, "cycle" * in_cycle)))


def _place(item: HubObject, within: str) -> str:
    namespace = item.meta.key.namespace
    where = ["set"] * (item.kind == HELM_RELEASE_SET) + [formatting.place(item)]
    return " · ".join(filter(None, (namespace * (namespace != within), " ".join(where).strip())))


def _width(item: HubObject, within: str) -> int:
    text = max(len(item.meta.key.name) * _LETTER, len(_place(item, within)) * _SMALL_LETTER)
    return min(max(round(text) + _PADDING + 1, _NARROWEST), _WIDEST)


def _node(item: HubObject, box: Box, within: str, is_centre: bool, left_out: int) -> Node:
    tone, state = _state(item)
    place, room = _place(item, within), box.width - _PADDING
    flags = [flag for flag in formatting.flags(item) if flag != state.lower()]
    state = ", ".join([state, *flags])
    whole = f"{item.ref} {formatting.place(item)}".rstrip()
    return Node(
        item,
        box,
        _cut(item.meta.key.name, int(room / _LETTER)),
        _cut(place, int(room / _SMALL_LETTER)),
        tone,
        _cut(state, int((room - 12) / _SMALL_LETTER)),
        f"{whole}: {formatting.brief(state)}{'. The centre of this graph' * is_centre}",
        item.kind == HELM_RELEASE_SET,
        is_centre,
        left_out,
    )


def _state(item: HubObject) -> tuple[Tone, str]:
    if item.ready.reason == ClientReason.NOT_FOUND:
        return Tone.FAILED, "Does not exist"
    if item.unread:
        return Tone.UNKNOWN, "You may not read it"
    tone = tone_of(item)
    return tone, item.cause.reason if tone == Tone.DEGRADED else item.state


def _cut(text: str, length: int) -> str:
    """Names often differ only at their end, so the middle goes."""
    if len(text) <= length:
        return text
    end = (length - 1) // 2
    return f"{text[: length - 1 - end]}…{text[-end:]}"
