"""One commit to a graph of releases: the order in which they take it, and how often they poll."""

import random
from collections import Counter

import pytest

from helmspoke_core.api.kinds import Key
from helmspoke_hub.gate.dependencies import trace
from tests.harness.hub_state import INSTALLED
from tests.releases.played_fleet import AT_WORK, PlayedFleet, needs

SHAPES = {
    "chain": lambda n: [n - 1],
    "diamonds": lambda n: [n - n % 3] if n % 3 else [n - 1, n - 2],
    "fan-out": lambda n: [0],
}


class Graph(PlayedFleet):
    """Releases of one repository. Those of a cluster share their polls, if `shared`."""

    def __init__(self, size, above, clusters=("east",), shared=True):
        self.above = {str(n): [str(m) for m in above(n)] if n else [] for n in range(size)}
        self.head, self.shared = 0, shared
        specs = {
            name: needs(*direct) | {"cluster": clusters[int(name) % len(clusters)]}
            for name, direct in self.above.items()
        }
        super().__init__(specs)
        self.install()

    def poll(self, name):
        """The poll answers the requests that have arrived before it."""
        for each in self.on(self.specs[name]["cluster"]) if self.shared else [name]:
            played = self.played[each]
            if (played.newest, played.looked) != (self.head, played.look):
                self.report(each, newest=self.head, looked=played.look)

    def deliver(self, name, order):
        if (admitted := int(order.admitted.get("source", 0))) > self.played[name].revision:
            for ancestor in map(self.played.get, trace(name, self.above.get).ancestors):
                assert ancestor.revision >= admitted and ancestor.ready.holds
        return super().deliver(name, order)

    def finish(self):
        """Let everything happen that is due. Returns the polls, and each release's answers."""
        polls, answers = 0, Counter()
        while True:
            self.run_hub()
            before = {name: played.looked for name, played in self.played.items()}
            if asked := [n for n, played in self.played.items() if played.look != played.looked]:
                self.poll(asked[0])
                polls += 1
                answers.update(n for n, played in self.played.items() if played.looked != before[n])
            elif busy := [n for n, played in self.played.items() if played.ready is AT_WORK]:
                self.report(busy[0], ready=INSTALLED)
            else:
                return polls, answers


@pytest.mark.parametrize("clusters", [("east",), ("east", "west")], ids="-".join)
@pytest.mark.parametrize("shape", SHAPES)
def test_the_polls_for_a_commit_do_not_grow_with_the_graph(shape, clusters):
    graph = Graph(19, SHAPES[shape], clusters)
    graph.head = 1

    graph.poll("18")
    graph.poll("1")
    polls, answers = graph.finish()

    assert {played.revision for played in graph.played.values()} == {1}
    assert polls <= 2 * len(clusters) and max(answers.values()) <= 2


def test_a_link_with_a_source_of_its_own_answers_once_for_all_the_links_below_it():
    graph = Graph(19, SHAPES["chain"], shared=False)
    graph.head = 1

    graph.poll("18")
    _, answers = graph.finish()

    assert {played.revision for played in graph.played.values()} == {1}
    assert max(answers.values()) <= 2  # Once for the finder, and once for those that then found it.


def test_an_answer_from_before_a_commit_does_not_count_for_it():
    graph = Graph(3, SHAPES["chain"], shared=False)
    graph.head = 1
    graph.poll("2")
    graph.finish()

    graph.head = 2
    graph.poll("2")

    assert graph.run_hub() == []
    graph.finish()
    assert graph.played["2"].revision == 2


@pytest.mark.parametrize("edit", [{"suspend": True}, {"values": {"new": "source"}}], ids=str)
def test_a_link_is_not_asked_early_if_its_poll_might_miss_a_source(edit):
    graph = Graph(5, SHAPES["chain"])
    graph.head = 1
    graph.poll("4")
    graph.run_hub()
    graph.edit("2", **edit)

    graph.report("0", ready=INSTALLED)
    graph.run_hub()

    asked = [name for name in graph.specs if graph.hub.view.polls.last_request(Key("apps", name))]
    assert asked == ["0", "1", "3"]


@pytest.mark.parametrize("seed", range(30))
def test_no_release_takes_a_commit_before_its_dependencies_whatever_happens(seed):
    """`Graph.deliver` checks the order."""
    chance = random.Random(seed)
    graph = Graph(
        6,
        lambda n: chance.sample(range(n), min(n, chance.randint(1, 2))),
        ("east", "west"),
        shared=seed % 2,
    )
    for _ in range(400):
        name, dice = chance.choice(list(graph.specs)), chance.random()
        played, cluster = graph.played[name], graph.specs[name]["cluster"]
        if dice < 0.03:
            graph.head += 1
        elif dice < 0.035:
            graph.restart_hub()
        elif dice < 0.045:
            for forgetful in map(graph.played.get, graph.on(cluster)):
                forgetful.look, forgetful.looked, forgetful.newest = 0, 0, forgetful.revision
            graph.reconnect(cluster)
        elif dice < 0.1 or (dice < 0.4 and played.look != played.looked):
            graph.poll(name)
        elif dice < 0.4:
            graph.report(name, ready=INSTALLED)
        elif (due := graph.due()) and (order := graph.plan(name := chance.choice(due))):
            graph.deliver(name, order)

    for name in graph.specs:
        graph.poll(name)
    graph.finish()
    assert {played.revision for played in graph.played.values()} == {graph.head}
