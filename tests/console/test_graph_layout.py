"""What every layout keeps to, on random graphs with cycles, loops and labels."""

import random
import re
from itertools import combinations, pairwise

from helmspoke_cli.console.pages.graph.layout import ARROW, LABEL_HEIGHT, NODE_HEIGHT, lay_out

SEEDS = range(120)


def graph(seed, *, cycles=True):
    """The arguments of `lay_out`."""
    chance = random.Random(seed)
    names = list(range(chance.randint(1, 18)))
    chance.shuffle(names)
    pairs = [chance.choices(range(len(names)), k=2) for _ in range(chance.randint(0, 30))]
    links = sorted({(names[a], names[b]) for a, b in pairs if cycles or a < b})
    labels = [chance.choice([0, 0, chance.randint(30, 160)]) for _ in links]
    return [chance.randint(184, 256) for _ in names], links, labels


def area(box, height):
    return box.x, box.y, box.x + box.width, box.y + height


def areas(layout):
    """Left, top, right and bottom: of the nodes, and then of the labels."""
    labels = [area(route.label, LABEL_HEIGHT) for route in layout.routes if route.label]
    return [area(box, NODE_HEIGHT) for box in layout.boxes] + labels


def overlap(a, b):
    return a[0] < b[2] and b[0] < a[2] and a[1] < b[3] and b[1] < a[3]


def corners(path):
    """The ends of a path's pieces. Each piece stays in the rectangle that its ends span."""
    found = []
    for command, text in re.findall(r"([A-Z])([^A-Z]+)", path):
        numbers = list(map(int, text.split()))
        found.append((numbers[0], found[-1][1]) if command == "H" else tuple(numbers[-2:]))
    return found


def test_nodes_and_labels_have_their_room_inside_the_drawing_and_never_overlap():
    for seed in SEEDS:
        widths, links, labels = graph(seed)
        layout = lay_out(widths, links, labels)

        assert all(box.width >= w for box, w in zip(layout.boxes, widths, strict=True)), seed
        assert [route.label.width if route.label else 0 for route in layout.routes] == labels, seed
        for left, top, right, bottom in areas(layout):
            assert 0 <= left < right <= layout.width and 0 <= top < bottom <= layout.height, seed
        assert not any(overlap(a, b) for a, b in combinations(areas(layout), 2)), seed


def test_an_edge_joins_its_nodes_and_runs_through_no_node_and_no_other_label():
    for seed in SEEDS:
        widths, links, labels = graph(seed)
        layout = lay_out(widths, links, labels)
        taken = areas(layout)

        for (start, end), route in zip(links, layout.routes, strict=True):
            if start == end:
                continue
            points = corners(route.path)
            for (x, y), node in ((points[0], taken[start]), (route.tip, taken[end])):
                assert x in (node[0], node[2]) and node[1] < y < node[3], seed
            behind = -ARROW if route.angle == 0 else ARROW
            assert points[-1] == (route.tip.x + behind, route.tip.y), seed
            own = route.label and area(route.label, LABEL_HEIGHT)
            for (x1, y1), (x2, y2) in pairwise(points):
                piece = min(x1, x2), min(y1, y2), max(x1, x2), max(y1, y2)
                assert not any(overlap(piece, each) for each in taken if each != own), seed


def test_without_a_cycle_all_that_a_node_needs_is_on_its_left():
    for seed in SEEDS:
        widths, links, labels = graph(seed, cycles=False)
        boxes = lay_out(widths, links, labels).boxes

        assert all(boxes[a].x + boxes[a].width < boxes[b].x for a, b in links), seed


def test_a_tree_has_no_crossing_in_whatever_order_its_nodes_come():
    for seed in SEEDS:
        chance = random.Random(seed)
        names = chance.sample(range(15), 15)
        links = [(names[chance.randrange(n)], names[n]) for n in range(1, 15)]
        boxes = lay_out([184] * 15, links, [0] * 14).boxes

        for (a, b), (c, d) in combinations(links, 2):
            if boxes[a].x == boxes[c].x:
                assert (boxes[a].y - boxes[c].y) * (boxes[b].y - boxes[d].y) >= 0, seed
