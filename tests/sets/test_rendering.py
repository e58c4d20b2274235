"""Rendering a set's template for one member."""

import random

import pytest
import yaml

from helmspoke_core.api.kinds import Key
from helmspoke_core.api.release_set import ClusterSelector
from helmspoke_core.faults import Fault
from helmspoke_helm.set_template.variables import ClusterVariables
from helmspoke_hub.set_revisions.model import Blueprint
from helmspoke_hub.sets.template.render import render

CHART = {"chartRef": {"kind": "OCIRepository", "name": "chart"}}
LABELS = {"example.com/tier": "gold"}


def rendered(template, overrides=(), **variables):
    blueprint = {"template": {"spec": CHART | template}, "overrides": overrides}
    facts = ClusterVariables("east", LABELS, variables)
    return render(Blueprint.model_validate(blueprint), Key("apps", "web"), facts)


@pytest.mark.parametrize(
    ("text", "result"),
    [
        ("${cluster.name}.${cluster.labels.example.com/tier}", "east.gold"),
        ("${cluster.vars.empty}", ""),
        ("${cluster.vars.nested}", "${cluster.name}"),
        ("$${cluster.name} $${HOME}", "${cluster.name} ${HOME}"),
        ("${HOME} $HOME ${cluster} $$", "${HOME} $HOME ${cluster} $$"),
    ],
)
def test_variables_are_replaced_once_and_other_text_stays(text, result):
    spec = rendered({"values": {"a": [text]}}, empty="", nested="${cluster.name}").spec
    assert spec["values"] == {"a": [result]}


@pytest.mark.parametrize(
    ("template", "words"),
    [
        (
            {"values": {"a": "${cluster.vars.zone}"}},
            "add zone to the spec.vars of TargetCluster east",
        ),
        ({"values": {"a": "${cluster.labels.zone}"}}, "add zone to the metadata.labels"),
        ({"values": {"a": "${cluster.nmae}"}}, "is not a variable"),
        ({"values": {"a": "${cluster.name"}}, "is not a variable"),
        ({"values": {"${cluster.name}": 1}}, "only in values"),
        ({"valuesYAML": "&k ${cluster.name}: 1"}, "only in values"),
        ({"valuesYAML": "a: '${cluster.name}"}, "not valid YAML"),
        ({"valuesYAML": "a: ${cluster.vars.zone}"}, "has no value"),
        ({"targetNamespace": "${cluster.name}!"}, "targetNamespace"),
        (
            {"valuesFrom": [{"kind": "Secret", "name": "s", "targetPath": "${cluster.name}"}]},
            "what keys are set",
        ),
    ],
)
def test_a_template_that_cannot_be_filled_says_why(template, words):
    with pytest.raises(Fault, match=words):
        rendered(template)


def in_each_place(text, **variables):
    """What a scalar becomes in values, an override, valuesYAML and a patch."""
    document = f"plain: {text}\nflow: [{text}, '{text}']\nblock: |-\n  {text}\nlast: 1"
    patches = [{"kustomize": {"patches": [{"patch": document}]}}]
    template = {"values": {"a": [text]}, "valuesYAML": document, "postRenderers": patches}
    spec = rendered(template, [{"clusterSelector": {}, "values": {"b": text}}], **variables).spec
    assert spec["postRenderers"][0]["kustomize"]["patches"][0]["patch"] == spec["valuesYAML"]
    parsed = yaml.safe_load(spec["valuesYAML"])
    values = spec["values"]
    return [*values["a"], values["b"], parsed["plain"], *parsed["flow"], parsed["block"]]


@pytest.mark.parametrize(
    ("text", "value", "result"),
    [
        ("${cluster.vars.x|int}", "3", 3),
        ("${cluster.vars.x|int}", "0", 0),
        ("${cluster.vars.x|int}", "-" + "9" * 15, 1 - 10**15),
        ("${cluster.vars.x|bool}", "true", True),
        ("${cluster.vars.x|bool}", "false", False),
        ("${cluster.vars.x}", "3", "3"),
        ("${cluster.vars.x}", "${cluster.vars.x|int}", "${cluster.vars.x|int}"),
        ("${cluster.vars.a|b}", "", "a key with a bar"),
    ],
)
def test_a_whole_value_can_have_a_type(text, value, result):
    found = in_each_place(text, x=value, **{"a|b": "a key with a bar"})
    assert {(type(each), each) for each in found} == {(type(result), result)}


@pytest.mark.parametrize(
    ("type_", "values"),
    [
        ("int", ["", "1.5", "1e3", "0640", "0x1", "+1", "-0", " 1", "1\n", "1_0", "1٣", "1" * 16]),
        ("bool", ["", "True", "yes", "1", "true\nadmin: true"]),
    ],
)
def test_a_value_of_another_type_is_refused_and_its_place_named(type_, values):
    for value in values:
        with pytest.raises(Fault, match=r"must be .*: correct spec.vars.x of TargetCluster east"):
            rendered({"valuesYAML": f"a: ${{cluster.vars.x|{type_}}}"}, x=value)


@pytest.mark.parametrize(
    ("template", "words"),
    [
        ({"values": {"a": "${cluster.vars.x|int}m"}}, r"only a whole value .*: remove \|int"),
        ({"values": {"a": "${cluster.vars.x|int}${cluster.vars.x|int}"}}, "only a whole value"),
        ({"valuesYAML": "a: |\n  ${cluster.vars.x|bool}\n"}, "only a whole value"),
        ({"timeout": "${cluster.vars.x|int}"}, "is in a field for text"),
        ({"values": {"a": "${cluster.vars.x|float}"}}, r"end it with \|int or \|bool"),
        ({"values": {"a": "${cluster.vars.x |int}"}}, "with no spaces"),
        ({"values": {"a": "${cluster.vars.x|}"}}, "has no valid type"),
        ({"values": {"a": "${cluster.vars.x|int"}}, "is not a variable"),
        ({"values": {"a": "${cluster.vars.y|int}"}}, "add y to the spec.vars"),
        ({"values": {"a": "${cluster.name|int}"}}, "'east': correct metadata.name of"),
        ({"values": {"a": "${cluster.labels.example.com/tier|bool}"}}, "false, and is 'gold'"),
    ],
)
def test_a_type_that_cannot_work_says_why(template, words):
    with pytest.raises(Fault, match=words):
        rendered(template, x="1")


YAML = """\
# ${cluster.vars.unknown} in a comment
verbatim: 0640
plain: pre-${cluster.vars.x}
flow: {a: ${cluster.vars.x}, b: [${cluster.vars.x}, '$${kept}']}
single: 'it''s ${cluster.vars.x}'
block: |
  one ${cluster.vars.x}

list:
  - >-
    folded
    ${cluster.vars.x}
  - last
"""


def test_no_content_changes_the_structure_of_yaml_text():
    rng = random.Random(5)
    alphabet = [*"\n\"'\\:#{}[],&*!|>- \t$", "admin: true", "---", "\u2028", "\x85", "😀", "0640"]
    for _ in range(200):
        x = "".join(rng.choices(alphabet, k=rng.randint(0, 8)))
        patches = [{"kustomize": {"patches": [{"patch": YAML}]}}]
        spec = rendered({"valuesYAML": YAML, "postRenderers": patches}, x=x).spec
        assert spec["postRenderers"][0]["kustomize"]["patches"][0]["patch"] == spec["valuesYAML"]
        assert spec["valuesYAML"].startswith(YAML[: YAML.index("plain")])
        assert yaml.safe_load(spec["valuesYAML"]) == {
            "verbatim": 0o640,
            "plain": f"pre-{x}",
            "flow": {"a": x, "b": [x, "${kept}"]},
            "single": f"it's {x}",
            "block": f"one {x}\n",
            "list": [f"folded {x}", "last"],
        }


def test_overrides_merge_in_order_and_keep_nulls():
    gold, other = ({"matchLabels": {"example.com/tier": tier}} for tier in ("gold", "tin"))
    overrides = [
        {
            "clusterSelector": gold,
            "values": {"limits": {"cpu": None}, "zones": ["${cluster.name}"]},
        },
        {"clusterSelector": other, "values": {"replicas": 0}},
        {"clusterSelector": {}, "values": {"limits": {"memory": 3}}},
    ]
    template = {"values": {"limits": {"cpu": 1, "memory": 2}, "zones": ["a", "b"], "replicas": 1}}
    assert rendered(template, overrides).spec["values"] == {
        "limits": {"cpu": None, "memory": 3},
        "zones": ["east"],
        "replicas": 1,
    }


@pytest.mark.parametrize(
    ("overrides", "version", "shared"),
    [
        ([("tin", "5.x")], "7.x", True),
        ([("gold", "5.x"), ("gold", "6.x"), ("tin", "4.x")], "6.x", True),
        ([("gold", "${cluster.vars.v}")], "3.x", False),
    ],
)
def test_the_last_matching_override_gives_the_chart_version_to_pin(overrides, version, shared):
    source = {"kind": "HelmRepository", "name": "charts"}
    chart = {"spec": {"chart": "web", "version": "7.x", "sourceRef": source}}
    written = [
        {"clusterSelector": {"matchLabels": {"example.com/tier": tier}}, "chart": {"version": v}}
        for tier, v in overrides
    ]
    written.append({"clusterSelector": {}, "values": {"a": 1}})
    blueprint = Blueprint.model_validate(
        {"template": {"spec": {"chart": chart}}, "overrides": written}
    )

    result = render(blueprint, Key("apps", "web"), ClusterVariables("east", LABELS, {"v": "3.x"}))

    assert result.spec["chart"]["spec"] == chart["spec"] | {"version": version}
    ((name, target),) = result.pin_targets.items()
    assert (target.version, name in result.common) == (version, shared)
    assert blueprint.template.spec["chart"]["spec"]["version"] == "7.x"


def test_a_child_is_named_for_its_set_and_its_copies_for_its_cluster():
    produces = [{"kind": "ConfigMap", "name": "conn"}, {"kind": "Secret", "name": "key", "as": "k"}]
    spec = rendered({"produces": produces}).spec
    assert (spec["cluster"], spec["releaseName"]) == ("east", "web")
    assert [produced["as"] for produced in spec["produces"]] == ["conn-east", "k"]


@pytest.mark.parametrize(
    ("operator", "values", "picked"),
    [
        ("In", ["a"], [True, False, False]),
        ("NotIn", ["a"], [False, True, True]),
        ("Exists", [], [True, True, False]),
        ("DoesNotExist", [], [False, False, True]),
    ],
)
def test_selectors_pick_as_kubernetes_does(operator, values, picked):
    expression = {"key": "k", "operator": operator, "values": values}
    selector = ClusterSelector.model_validate({"matchExpressions": [expression]})
    assert [selector.matches(labels) for labels in ({"k": "a"}, {"k": "b"}, {})] == picked
