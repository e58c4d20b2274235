"""How a plan's outcomes are grouped, and cut to fit in its status."""

import random

import pytest

from helmspoke_core.api.kinds import Key
from helmspoke_core.api.plan import CLUSTER_NAME, Danger, FieldChange, ObjectChange, ReleaseChange
from helmspoke_core.planning import stored_bytes
from helmspoke_hub.plans import outcomes
from helmspoke_hub.plans.grouping import LITERAL_PLACEHOLDER, groups_of
from helmspoke_hub.plans.outcomes import OutcomeStore
from helmspoke_hub.plans.pacing import Pacer
from helmspoke_hub.plans.sizing import CUT_NOTE, NAMES_NOTE, result_within

AWKWARD = ["a", "c1", "c10", "c100", "east", "none", "upgrade", "add", "n", "path", "us-east-1"]


def change(*values, name="web", action="upgrade"):
    fields = [FieldChange(path=f"data.k{i}", change="add", after=v) for i, v in enumerate(values)]
    changed = ObjectChange(action="update", kind="ConfigMap", name=name, fields=tuple(fields))
    return ReleaseChange(action=action, objects=(changed,))


def kept(changes):
    """`changes` are pairs of a cluster and its change."""
    store = OutcomeStore()
    return [store.keep(Key("apps", f"web-{n}"), *pair) for n, pair in enumerate(changes)]


async def result(changes, room=10**6):
    return await result_within(await groups_of(kept(changes), Pacer()), room, Pacer())


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ({"east": "us-east-1", "west": "us-east-1"}, {"us-east-1": "east west"}),
        ({"east": "east.io"}, {"east.io": "east"}),
        ({"east": "east.io", "west": "west.io", "c1": "x"}, {"@.io": "east west", "x": "c1"}),
        ({"east": "east us-east-1", "west": "west us-east-1"}, {"@ us-east-1": "east west"}),
        ({"east": "east: east,west", "west": "west: east,west"}, {"@: east,west": "east west"}),
        ({"east": "to west", "west": "to east"}, {"to west": "east", "to east": "west"}),
        ({"c1": "c1 c10", "c10": "c10 c10", "c2": "c2 c10"}, {"@ c10": "c1 c10 c2"}),
        ({"c1": "c10", "c10": "c100"}, {"@0": "c1 c10"}),
        ({"a": "a banana", "none": "none banana"}, {"@ banana": "a none"}),
        ({"n": "\n", "t": "\t"}, {"\n": "n", "\t": "t"}),
    ],
)
async def test_a_cluster_s_own_name_splits_no_group(values, expected):
    status = await result([(cluster, change(value)) for cluster, value in values.items()])

    found = {g.objects[0].fields[0].after: " ".join(g.clusters) for g in status.groups}
    assert found == {text.replace("@", CLUSTER_NAME): names for text, names in expected.items()}


async def test_the_placeholder_in_a_chart_s_own_text_is_marked_and_joins_nothing():
    values = {"east": CLUSTER_NAME, "north": CLUSTER_NAME, "west": "west", "south": "south"}
    values |= {name: f"{CLUSTER_NAME} {name}" for name in ("x1", "x2")}

    status = await result([(cluster, change(value)) for cluster, value in values.items()])

    assert {group.clusters: LITERAL_PLACEHOLDER in group.notes for group in status.groups} == {
        ("east", "north"): True,
        ("south", "west"): False,
        ("x1",): True,
        ("x2",): True,
    }


async def test_failures_group_by_their_message_also_with_several_releases_on_a_cluster():
    def offline(cluster):
        return cluster, ReleaseChange(action="unknown", message=f"The agent of {cluster} is away")

    [group] = (await result(map(offline, ["east", "east", "a", "agent"]))).groups

    assert (group.count, group.message) == (4, f"The agent of {CLUSTER_NAME} is away")


@pytest.mark.parametrize("seed", range(60))
async def test_each_member_gets_back_its_change_and_each_template_is_one_group(seed):
    rng = random.Random(seed)

    def text():
        return "".join(
            rng.choices([*AWKWARD, "@", "@", "0", "-", " ", "\n", "é"], k=rng.randint(0, 8))
        )

    templates = [(f"{n}:{text()}", f"<@> {text()}", text()) for n in range(rng.randint(1, 4))]
    members = [(name, rng.choice(templates)) for name in rng.sample(AWKWARD, rng.randint(2, 11))]
    changes = [(name, change(*(t.replace("@", name) for t in each))) for name, each in members]

    groups = await groups_of(kept(changes), Pacer())

    assert len(groups) == len({template for _, template in members})
    restored = {
        member.cluster: group.change().model_dump_json().replace(CLUSTER_NAME, member.cluster)
        for group in groups
        for member in group.members
    }
    assert restored == {name: each.model_dump_json() for name, each in changes}


async def test_a_list_of_all_clusters_beside_the_own_name_is_one_group():
    names = [f"c{number}" for number in range(300)]

    status = await result([(name, change(f"{name} of {','.join(names)}")) for name in names])

    assert [group.count for group in status.groups] == [300]
    assert status.notes == ()


async def test_failures_are_first_then_the_largest_change():
    actions = ["none", "none", "none", "unknown", "install", "upgrade", "upgrade", "fail"]

    status = await result([(f"x{n}", change(action=a)) for n, a in enumerate(actions)])

    assert [g.action for g in status.groups] == ["fail", "upgrade", "install", "unknown", "none"]
    assert status.summary.as_json() == {"changed": 3, "unchanged": 3, "failed": 1, "unknown": 1}


async def test_a_large_diff_is_cut_and_a_small_one_stays_whole():
    small, large = change("small"), change(*["x" * 1000] * 300)

    status = await result([("east", large), ("west", small)], room=50_000)

    cut, whole = status.groups
    assert whole.objects == small.objects
    assert 40 < len(cut.objects[0].fields) == 300 - cut.objects[0].cut
    assert status.notes == (CUT_NOTE,)


async def test_long_lists_of_names_are_cut_and_the_count_stays():
    status = await result([(f"cluster-{n}", change("same")) for n in range(2000)], room=10_000)

    [group] = status.groups
    assert (group.count, group.objects) == (2000, change("same").objects)
    assert 100 < len(group.clusters) < 2000
    assert status.notes == (NAMES_NOTE,)


@pytest.mark.parametrize("seed", range(12))
async def test_the_status_fits_whatever_the_agents_send(seed):
    rng = random.Random(seed)
    room, actions = rng.choice([20_000, 100_000]), ["upgrade", "fail", "unknown", "none"]

    def anything(number):
        text = f"{number * 7}" + rng.choice("<é\x01x\u2028") * rng.choice([1, 50, 3000])
        many = rng.choice([1, 10])
        return change(*[text] * many, name=text, action=rng.choice(actions)).copy_with(
            message=text,
            notes=(text,) * many,
            dangers=(Danger(kind="Deletes", message=text),) * many,
            cut=rng.choice([0, 2**31 - 1]),
        )

    changes = [(f"cluster{n}", anything(n)) for n in range(rng.choice([5, 120]))]
    status = await result(changes, room)

    assert stored_bytes(status.model_dump(mode="json", exclude_defaults=True)) <= room
    assert sum(status.summary.as_json().values()) == len(changes)
    missing = len(changes) - sum(group.count for group in status.groups)
    assert not missing or f"with {missing} releases were left out" in status.notes[-1]
    assert status.groups


def test_equal_changes_are_kept_once_and_others_are_cut_when_memory_is_short(monkeypatch):
    monkeypatch.setattr(outcomes, "MAX_KEPT_BYTES", 10)
    first, other = change("x" * 5000), change("y" * 5000)

    a, b, c = kept([("a", first), ("b", other), ("c", first)])

    assert a.packed is c.packed
    assert c.change() == first
    assert b.change().objects[0].cut == 1
