"""The agent's pure parts: comparing objects, hiding secrets, and rewriting templates."""

import json
import random

import pytest

from helmspoke_agent.inputs.stand_ins import StandIns
from helmspoke_agent.plans.diff import MOST_FIELDS, compare
from helmspoke_agent.plans.hiding import Why, conceal
from helmspoke_agent.plans.merge import three_way
from helmspoke_agent.plans.templates import Calls, calls_in, rewritten
from helmspoke_agent.plans.value_text import LONGEST_LINE, MOST_LINES
from helmspoke_core.api.plan import Danger, FieldChange, ObjectChange, ReleaseChange
from helmspoke_core.planning import cut_to, stored_size


def changes(before, after):
    return [(f.path, f.before, f.after) for f in compare(before, after, with_values=True).fields]


def named(*names, **values):
    return {"env": [{"name": name, "value": values.get(name, "x")} for name in names]}


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        ({"a": {"b": 1}}, {"a": {"b": "1"}}, [("a.b", "1", "'1'")]),
        ({"a": 1}, {"a": True}, [("a", "1", "true")]),
        ({"a": {"x.io/y": 1}}, {"a": {}}, [('a["x.io/y"]', "1", None)]),
        (
            named("A", "C"),
            named("A", "B", "C", C="z"),
            [("env[B]", None, "name: B\nvalue: x"), ("env[C].value", "x", "z")],
        ),
        (named("A", "B"), named("B", "A"), [("env", "[A, B]", "[B, A]")]),
        (
            named("A", "A"),
            named("A", "A", A="z"),
            [("env[0].value", "x", "z"), ("env[1].value", "x", "z")],
        ),
        ({"p": [{"port": 80}]}, {"p": [{"port": 80, "x": 1}]}, [("p[port=80].x", None, "1")]),
        ({"args": ["a", "c"]}, {"args": ["a", "b", "c"]}, [("args[1]", None, "b")]),
        ({"a": [1]}, {"a": {"b": 1}}, [("a", "- 1", "b: 1")]),
        ({}, {"a": "x\ny\n"}, [("a", None, "|\n  x\n  y")]),
        ({"a": ""}, {"a": None}, [("a", "''", "null")]),
    ],
)
def test_fields(before, after, expected):
    assert changes(before, after) == expected


def test_text_is_compared_by_line():
    lines = [f"line {number}" for number in range(20)]
    edited = [*lines[:10], "new", *lines[11:]]
    [field] = compare({"a": "\n".join(lines)}, {"a": "\n".join(edited)}, with_values=True).fields
    assert field.lines == (
        *("@", " line 7", " line 8", " line 9", "-line 10", "+new"),
        *(" line 11", " line 12", " line 13", "@"),
    )
    [field] = compare({"a": "x\n"}, {"a": "x"}, with_values=True).fields
    assert field.lines == (" x", "-")


def test_chart_labels_and_checksums_are_folded():
    before = {"labels": {"helm.sh/chart": "a-1", "team": "a"}, "matchLabels": {"chart": "a"}}
    after = {"labels": {"helm.sh/chart": "a-2", "team": "a"}, "matchLabels": {"chart": "b"}}
    after["annotations"] = {"checksum/config": "0f", "hashicorp.com/role": "a"}
    found = compare(before, after, with_values=True)
    assert found.folded == ['labels["helm.sh/chart"]', 'annotations["checksum/config"]']
    assert [f.path for f in found.fields] == [
        "matchLabels.chart",
        'annotations["hashicorp.com/role"]',
    ]
    assert changes({}, {"spec": {"labels": {"chart": "a"}, "b": 1}}) == [("spec", None, "b: 1")]


def test_whatever_is_too_long_is_cut_and_says_so():
    assert (
        compare({}, dict.fromkeys(map(str, range(500)), 1), with_values=True).cut
        == 500 - MOST_FIELDS
    )
    [(_, _, block)] = changes({}, {"a": list(range(10_000))})
    assert block.count("\n") == MOST_LINES and "cut" in block
    [text] = compare({"a": "\n"}, {"a": "x\n" * 10_000}, with_values=True).fields
    assert len(text.lines) == MOST_LINES + 2 and "cut" in text.lines[-1]
    [(_, old, new)] = changes({"a": "word " * 1000 + "old"}, {"a": "word " * 1000 + "new"})
    assert len(old) < LONGEST_LINE and "word old" in old and "word new" in new


def render(rng, secret):
    """A random object in which a secret is used in many ways. The seed decides all but that."""
    uses = [
        secret,
        secret.upper(),
        f"a{secret[::-1]}",
        f"open\n{secret}\nopen too",
        len(secret) * 1000003,
    ]

    def scalar():
        return rng.choice([*uses, "open", "public", 1, True])

    def node(depth):
        match rng.randrange(5 if depth else 1):
            case 1:
                return [node(depth - 1) for _ in range(rng.randrange(3))]
            case 2:
                names = rng.sample(["a", "b", secret], 2)
                return [{"name": name, "value": node(depth - 1)} for name in names]
            case 3 | 4:
                return {key: node(depth - 1) for key in rng.sample(["a", "b", "c", secret], 3)}
        return scalar()

    return {"a": node(3), "b": node(3)}


def with_defaults(node):
    """As the API server: it adds fields, copies some, and spells numbers in its own way."""
    if isinstance(node, dict):
        copied = {"copy": node["a"]} if "a" in node else {}
        return (
            {key: with_defaults(item) for key, item in node.items()} | {"default": "TCP"} | copied
        )
    if isinstance(node, list):
        return [with_defaults(item) for item in node]
    return f"{node}m" if type(node) is int else node


def test_no_form_of_a_secret_is_written_and_every_change_is_found():
    secrets, shown = ["qqzqx", "jjvjkwz"], ""
    for seed in range(500):
        real, concealed = [], []
        for secret, its_seed in zip(secrets, (seed, seed + seed % 2), strict=True):
            rendered, witness = (render(random.Random(its_seed), s) for s in (secret, "stand"[:4]))
            real.append(with_defaults(rendered))
            concealed.append(conceal(real[-1], rendered, witness, Why.SENSITIVE, lambda _: False))
        found = compare(*concealed, with_values=True)
        shown += json.dumps([field.as_json() for field in found.fields]).lower()
        assert [f.change for f in found.fields] == [
            f.change for f in compare(*real, with_values=True).fields
        ]
    forms = [form for s in secrets for form in (s, s[::-1], str(len(s) * 1000003))]
    assert [form for form in forms if form in shown] == []
    assert all(text in shown for text in ("public", "open too", "tcp", "(sensitive)"))


def test_a_stand_in_keeps_the_shape_and_no_content():
    secret = {"a": ["text", "5432", 7, 2.5, "twelve-chars"], "on": True, "none": None, "empty": ""}
    stand_in = StandIns()(secret)
    assert stand_in | {"a": secret["a"]} == secret
    for old, new in zip(secret["a"], stand_in["a"], strict=True):
        assert type(old) is type(new) and old != new
    assert len(stand_in["a"][-1]) != 12


STAND_IN = "fromJson (include `helmspoke.lookup` (list"


@pytest.mark.parametrize(
    ("template", "calls", "expected"),
    [
        ('{{ lookup "v1" "ConfigMap" "a" "b" }}', Calls.NOTHING, None),
        ("{{ .Values.lookup .a }} a DNS lookup failed, now and then", Calls.NOTHING, None),
        (
            '{{ lookup "v1" "Secret" .a $b -}}',
            Calls.SECRET_LOOKUP,
            f'{{{{ {STAND_IN} "v1" "Secret" .a $b)) -}}}}',
        ),
        (
            '{{ (lookup "v1" $k (f ")" .).x "").data }}',
            Calls.SECRET_LOOKUP,
            f'{{{{ ({STAND_IN} "v1" $k (f ")" .).x ""))).data }}}}',
        ),
        (
            '{{ .n | lookup "v1" "Secret" .a | f }}',
            Calls.SECRET_LOOKUP,
            '{{ .n | pick (dict) "v1" "Secret" .a | f }}',
        ),
        ("{{ now | date .f }}", Calls.RANDOM, "{{ (dateModify `9999h1m1s` now) | date .f }}"),
        ("{{ genCA .a 1 }}", Calls.RANDOM, None),
    ],
)
def test_templates(template, calls, expected):
    assert calls_in([template]) == calls
    assert rewritten(template, calls) == (expected or template)


def test_a_three_way_merge_keeps_what_others_have_set():
    old = {"gone": 1, **named("A", "B")}
    live = {"gone": 1, "theirs": 1, **named("A", "B", "THEIRS")}
    assert three_way(old, named("C", "A", A="z"), live) == {
        "theirs": 1,
        **named("C", "A", "THEIRS", A="z"),
    }


def test_a_change_is_cut_to_any_limit_and_counts_what_it_loses():
    rng = random.Random(1)
    for _ in range(30):
        fields = [FieldChange(path="a", change="add", after="<" * rng.randrange(300))] * 20
        objects = [
            ObjectChange(action="create", kind="A", name=str(n), fields=fields[: rng.randrange(20)])
            for n in range(rng.randrange(40))
        ]
        dangers = [Danger(kind="Deletes", message="x" * 200)] * rng.randrange(100)
        whole, limit = (
            ReleaseChange(action="install", objects=objects, dangers=dangers),
            rng.randrange(1000, 50_000),
        )
        cut = cut_to(whole, limit)
        assert stored_size(cut) <= limit
        assert len(cut.objects) + cut.cut == len(objects)
        assert [len(o.fields) + o.cut for o in cut.objects] == [
            len(o.fields) for o in objects[: len(cut.objects)]
        ]
        assert bool(cut.dangers) == bool(dangers)
