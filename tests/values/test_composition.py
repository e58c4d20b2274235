"""Merging a release's inputs into one set of values, and tracing each key to its input."""

import copy
import json
import traceback

import pytest

from helmspoke_core.faults import Fault, Reason
from helmspoke_helm.values import TargetPathValue, compose, merge, nest_under, origins, parse_values
from tests.values.helm import exactly


def at(path, content, *, literal=False, where="Secret data/db, key password"):
    data = content if isinstance(content, bytes) else content.encode()
    return TargetPathValue(path, data, literal, where, secret=True)


def refusal(*assignments, layers=()):
    with pytest.raises(Fault) as caught:
        compose(layers, assignments)
    assert caught.value.reason is Reason.VALUES_ERROR
    return caught.value


def test_maps_merge_and_everything_else_replaces():
    base = {"map": {"a": 1, "b": 1}, "list": [1, 2], "gone": {"a": 1}, "grows": 1}
    over = {"map": {"b": 2}, "list": [3], "gone": None, "grows": {"a": 1}}
    before = copy.deepcopy([base, over])
    assert merge(base, over) == {**over, "map": {"a": 1, "b": 2}}
    assert [base, over] == before


def test_composing_changes_neither_an_input_nor_another_use_of_an_anchor():
    layer = parse_values(b"a: &x [{k: old}]\nb: *x", "f")
    tree = compose([layer], [at("a[0].k", "new")]).tree
    assert tree == {"a": [{"k": "new"}], "b": [{"k": "old"}]}
    assert layer["a"] == [{"k": "old"}]


def test_later_inputs_win_and_target_paths_win_over_all():
    layers = [{"a": "1", "b": "1", "c": "1"}, {"b": "2", "c": "2"}]
    assert compose(layers, [at("c", "x"), at("c", "y")]).tree == {"a": "1", "b": "2", "c": "y"}


def test_confined_values_set_nothing_outside_their_path():
    assert nest_under({"admin": True}, r"rbac.k8s\.io") == {"rbac": {"k8s.io": {"admin": True}}}
    assert nest_under({}, "rbac") == {}


@pytest.mark.parametrize("under", ["", "a..b", ".a", "a.", "a[0]"])
def test_under_must_be_a_path_of_keys(under):
    with pytest.raises(Fault, match="is not a path"):
        nest_under({}, under)


def test_strings_that_look_like_something_else_stay_strings(helm):
    values = {
        "strings": ["0089", "12e3", "0o17", "y", "😀", "~", "\x85\u2028\ufeff", "a\n---\nb"],
        "<<": {"on": "off"},
        "k" * 5000: "a key too long for YAML's simple form",
    }
    assert helm.sees_composed(compose([values], [])) == values


def test_a_file_as_long_as_helms_buffer_arrives_whole(helm):
    overhead = len(compose([{"a": ""}], []).file)
    for length in (4096, 4097):
        values = {"a": "x" * (length - overhead)}
        assert helm.sees_composed(compose([values], [])) == values


def test_a_number_is_a_float_inline_and_an_integer_at_a_target_path(helm):
    composed = compose([{"inline": 25000000}], [at("set", "25000000"), at("text", "hunter2")])
    chart = helm.chart("# {{ .Values.inline }} {{ .Values.set }}")
    output = helm.run("template", chart, "-f", "-", *composed.flags, stdin=composed.file)
    assert "# 2.5e+07 25000000" in output
    assert composed.flags == ("--set=set=25000000",)


def test_an_integer_that_was_replaced_stays_off_the_command_line():
    assert compose([], [at("a.b", "1"), at("a", "x")]).flags == ()


def test_a_null_removes_the_charts_default(helm):
    composed = compose([{"lim": {"cpu": 4}}, parse_values(b"lim: {cpu: null}", "f")], [])
    assert helm.sees_composed(composed, defaults="lim: {cpu: 1, mem: 2}") == {"lim": {"mem": 2}}


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("TRUE", True),
        ("Null", None),
        ("0", 0),
        ("+5", 5),
        ("-007", -7),
        ("007", "007"),
        ("1.5", "1.5"),
        ("yes", "yes"),
        ("a=b", "a=b"),
        ("", ""),
        ("5\n", "5\n"),
        (str(2**63), str(2**63)),
        ("9" * 5000, "9" * 5000),
        ("'5'", "5"),
        ("\"'true'\"", "true"),
        ("{x,1}", ["x", 1]),
        ("'{x,1}'", ["x", "1"]),
        ('{"a":1,"b":2}', ['"a":1', '"b":2']),
        (r"a\,b", "a,b"),
        (r"ab\cd", "abcd"),
    ],
    ids=lambda value: repr(value)[:20],
)
def test_content_is_typed_as_flux_types_it(content, expected):
    assert exactly(compose([], [at("k", content)]).tree) == exactly({"k": expected})


def test_literal_content_arrives_untouched(helm):
    contents = ["abc,tail", "abc,admin=true", r"ab\cd", '{"a":1,"b":2}', "'5'", "5", "a\r\n"]
    assignments = [at(f"k[{n}]", content, literal=True) for n, content in enumerate(contents)]
    composed = compose([], assignments)
    assert composed.flags == ()
    assert helm.sees_composed(composed) == {"k": contents}


@pytest.mark.parametrize(
    "content",
    ["abc,tail", "abc,admin=true", "'abc,admin=true'", "{abc}admin=true", "{abc", b"abc\xff"],
)
def test_content_never_sets_a_second_key_and_is_never_quoted(content):
    assignment = at("db.password", content)
    fault = refusal(assignment)
    assert fault.message.startswith("Secret data/db, key password, targetPath db.password: ")
    shown = "".join(traceback.format_exception(fault)) + repr(assignment)
    assert not any(piece in shown for piece in ("abc", "tail", "admin"))


@pytest.mark.parametrize(
    "path",
    ["", "a..b", "a.", "[0]", "a[0]b", "a[x]", "a=b", "a,b", "a\\", "a[65537]", "a" + ".a" * 31],
)
def test_a_path_that_helm_could_not_set_is_refused(path):
    assert "is not a path" in refusal(at(path, "1")).message


def test_the_longest_paths_that_helm_allows_work(helm):
    composed = compose([], [at("a" + ".a" * 30, "1"), at(r"b\.\,\=\[\\[0][1].c", "2")])
    assert exactly(helm.sees_composed(composed)) == exactly(composed.tree)


@pytest.mark.parametrize("obstacle", ["hunter2", None, ["hunter2"]])
def test_a_path_cannot_pass_through_what_is_not_a_map(obstacle):
    message = refusal(at("a.b.c", "1"), layers=[{"a": {"b": obstacle}}]).message
    assert "set a.b to something that is not a map" in message
    assert "hunter2" not in message


def test_values_that_helm_could_not_be_given_are_refused():
    deep = {}
    for _ in range(5000):
        deep = {"a": deep}
    assert "nested too deeply" in refusal(layers=[deep]).message
    assert "too large" in refusal(layers=[{"a": 10**400}]).message
    assert "integers" in refusal(at("a", "{" + "1," * 1001 + "}")).message


def test_canonical_bytes_differ_exactly_when_the_chart_can_tell():
    different = [compose([{"a": value}], []) for value in (1, "1", True, None, [1], {}, 0, -0.0)]
    different += [compose([], [at("a", "1")]), compose([], [])]
    assert len({composed.canonical for composed in different}) == len(different)
    same = [
        compose([{"a": 1, "b": "x"}], []),
        compose([{"b": "x"}, {"a": 1.0}], []),
        compose([{"a": 1}], [at("b", "x")]),
    ]
    assert {composed.canonical for composed in same} == {b'{"a": 1.0, "b": "x"}\n'}


@pytest.mark.parametrize(
    "layer", [{}, {"a": [1, 2.5, 2**64, 1e21, "é"], "lim": {"cpu": None}, "b": {}, "c": None}]
)
def test_values_match_the_record_that_helm_writes_for_them(helm, layer):
    composed = compose([layer], [at("big", str(2**62 + 1))] if layer else [])
    chart = helm.chart("", **{"values.yaml": "lim: {cpu: 1, mem: 2}"})
    install = ["install", "r", chart, "--dry-run=client", "-ojson", "-f", "-", *composed.flags]
    assert composed.matches(json.loads(helm.run(*install, stdin=composed.file)).get("config"))


@pytest.mark.parametrize(
    "config",
    [None, {"a": [True]}, {"a": ["1"]}, {"a": [1, 1]}, {"a": [2]}, {"a": 1}, {"a": [1], "b": None}],
)
def test_other_values_do_not_match(config):
    assert compose([{"a": [1]}], []).matches({"a": [1]})
    assert not compose([{"a": [1]}], []).matches(config)


def test_origins_name_the_input_that_set_each_leaf():
    layers = [
        ("git", {"db": {"host": "h", "port": 1}, "old": {"a": 1}, "hosts": [1], "tls": {"a": 1}}),
        ("secret", {"db": {"port": 2, "a.b": "hunter2"}, "old": None, "empty": {}, "fill": {}}),
        ("spec.values", {"db": {}}),
    ]
    assignments = [
        at("hosts[1].name", "x", where="first"),
        at("tls", "{a,b}", where="second"),
        at("fill.k", "x", where="third"),
    ]
    assert origins(layers, assignments) == {
        r"db.a\.b": "secret",
        "db.host": "git",
        "db.port": "secret",
        "empty": "secret",
        "fill.k": "third",
        "hosts": "git",
        "hosts[1].name": "first",
        "old": "secret",
        "tls": "second",
    }


def test_origins_of_a_huge_tree_stop_at_the_depth_that_is_affordable():
    """Each leaf's path repeats the keys above it, so a small file could take gigabytes."""
    long = "k" * 1000
    row = "{" + ", ".join(f"a{n}: 1" for n in range(150)) + "}"
    rows = ", ".join(f"b{n}: *row" for n in range(150))
    file = parse_values(f"row: &row {row}\n{long}: {{{rows}}}".encode(), "file")
    found = origins([("file", file), ("inline", {"db": {"host": "h"}})], [at("db.port", "1")])
    assert sum(map(len, found)) < 10**6
    assert (found[f"{long}.b7"], found["row.a7"], found["db.host"]) == ("file", "file", "inline")
    assert found["db.port"].startswith("Secret")
