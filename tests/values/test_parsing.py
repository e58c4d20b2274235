"""Parsing values files as Helm does, within limits."""

import codecs
import json
import traceback

import pytest

from helmspoke_core.faults import Fault, Reason
from helmspoke_helm.values import ValuesLimits, compose, parse_values
from tests.values import generate
from tests.values.helm import HelmRefused, exactly

WHERE = "GitRepository apps/platform, file env/prod.yaml"


def refusal(data, **options):
    with pytest.raises(Fault) as caught:
        parse_values(data, WHERE, **options)
    assert type(caught.value) is Fault, "optional must not forgive it"
    assert caught.value.reason is Reason.VALUES_ERROR
    return caught.value


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "{ops: [=], t: 10:30:00, d: 2031-04-05, m: 0640, f: n}",
            {"ops": ["="], "t": "10:30:00", "d": "2031-04-05", "m": 416, "f": False},
        ),
        ("a: [1e3, 0o17, 08, 1_000, 1e999]", {"a": [1000.0, 15, 8.0, 1000, "1e999"]}),
        (
            "{on: a, 0x10: b, 1e6: c, .inf: d, 0.1234567891: e}",
            {"true": "a", "16": "b", "1e+06": "c", ".inf": "d", "0.12345679": "e"},
        ),
        ("a: {p: 1}\na: {q: 2}", {"a": {"q": 2}}),
        ("a: {p: 1}\n---\na: {q: 2}", {"a": {"p": 1, "q": 2}}),
        ("a: &x {p: 1}\nb: *x\n---\na: {p: 2}", {"a": {"p": 2}, "b": {"p": 1}}),
        ("{p: 1, <<: [{p: 2}, {p: 3, q: 3}], '<<': 4}", {"p": 2, "q": 3, "<<": 4}),
        ("a: [!!binary aGk=, !vault 1, !!str 1, !!int '1']", {"a": ["hi", "1", "1", 1]}),
        ("a: |\n  no final line feed", {"a": "no final line feed\n"}),
        ('a: "it\\\'s"\nb: {cpu:, x: 1}', {"a": "it's", "b": {"cpu:": None, "x": 1}}),
        ("a: 1\n...\nb: 2", {"a": 1}),
        ("# only a comment", {}),
        ("---\nnull\n---\n", {}),
        ("", {}),
    ],
)
def test_a_file_is_read_in_helms_dialect(helm, text, expected):
    values = parse_values(text.encode(), WHERE)
    assert exactly(values) == exactly(expected)
    assert exactly(compose([values], []).tree) == exactly(helm.sees(text.encode()))


CLEAN = "name: café 😀\nscript: |\n  one\n  two\n---\nurl: a/b\n"
VALUES = {"name": "café 😀", "script": "one\ntwo\n", "url": "a/b"}
SAVED = {
    "UTF-8 with a mark": CLEAN.encode("utf-8-sig"),
    "two marks": codecs.BOM_UTF8 + CLEAN.encode("utf-8-sig"),
    "a mark in each document": CLEAN.replace("---\n", "---\n\ufeff").encode(),
    "joined files with marks": CLEAN.replace("script", "\ufeffscript").encode("utf-8-sig"),
    "CRLF": CLEAN.replace("\n", "\r\n").encode(),
    "CR": CLEAN.replace("\n", "\r").encode(),
    "PowerShell": codecs.BOM_UTF16_LE + CLEAN.replace("\n", "\r\n").encode("utf-16-le"),
    "UTF-16, big-endian": codecs.BOM_UTF16_BE + CLEAN.encode("utf-16-be"),
    "UTF-16 without a mark": CLEAN.encode("utf-16-le"),
    "UTF-32": CLEAN.encode("utf-32"),
    "JSON": json.dumps(VALUES, ensure_ascii=False).encode(),
    "JSON in ASCII": json.dumps(VALUES).encode(),
    "JSON with tabs and escaped slashes": json.dumps(VALUES, indent="\t")
    .replace("/", "\\/")
    .encode(),
    "JSON from PowerShell": json.dumps(VALUES, indent=4).replace("\n", "\r\n").encode("utf-16"),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_file_gives_the_same_values_however_it_was_saved(form):
    assert parse_values(SAVED[form], WHERE) == VALUES


BAD = [
    (b"a: 1\nb: hunter2: x\n", 2, "mapping values are not allowed"),
    (b"a: 1\n---\n# c\nb: 'hunter2\n\nc: 1\n", 6, "quoted scalar that starts on line 4"),
    (b"a:\r\n\tb: hunter2\r\n", 2, "indent with spaces"),
    ("a:\xa0hunter2\n".encode(), 1, "no-break spaces"),
    (b"```yaml\na: hunter2\n```\n", 1, "Markdown fence"),
    (b"// hunter2\n{}\n", 1, "start a comment with '#'"),
    (b"a: 1\nb: *hunter2\n", 2, "an alias has no anchor"),
    (b"a: &hunter2 1\n---\nb: *hunter2\n", 3, "an alias has no anchor"),
    (b"a: &hunter2 [*hunter2]\n", 1, "contains itself"),
    (b"a: !!int hunter2\n", 1, "does not fit its tag !!int"),
    (b"a: !!binary hunter2\n", 1, "not base64"),
    (b"a: !!binary hunter22=\n", 1, "not base64"),
    (b"a: 1\nhunter2: .inf\n", 2, "infinite"),
    (b"~: hunter2\n", 1, "a key can't be null"),
    (b"a: {{ hunter2 }}\n", 1, "a key can't be"),
    (b"<<: hunter2\n", 1, "'<<' takes a map"),
    (b"\nhunter2\n", 2, "must be a map"),
    (b'["hunter2"]', 1, "must be a map"),
    (b"a: 1\n--- hunter2\n", 2, "only a comment may follow"),
    (b"\0# comment\nb: hunter2\n\n", 1, "control characters"),
    (b"a: 1\nb: hunter2\xe9\n", 2, "save it as UTF-8"),
    ("é: é\n\nb: hunter2\x1b\n".encode(), 3, "control characters"),
]


@pytest.mark.parametrize(("data", "line", "cause"), BAD)
def test_what_helm_refuses_is_refused_by_line_without_quoting_a_secret(helm, data, line, cause):
    fault = refusal(data, secret=True)
    assert fault.message.startswith(f"{WHERE}, line {line}: ")
    assert cause in fault.message
    assert "hunter2" not in "".join(traceback.format_exception(fault))
    with pytest.raises(HelmRefused):
        helm.sees(data)


@pytest.mark.parametrize(
    ("data", "line", "cause"),
    [
        (codecs.BOM_UTF8 + b"a: 1\nb:\n\xe9\n", 3, "not valid UTF-8; save it as UTF-8"),
        ("a: 1\nb: café\n".encode("cp1252"), 2, "not valid UTF-8; save it as UTF-8"),
        (codecs.BOM_UTF16_LE + "a: 1\nb: 2".encode("utf-16-le")[:-1], 2, "not valid UTF-16-LE"),
        (codecs.BOM_UTF16_BE + "a: 1\n".encode("utf-16-be") + b"\xdc\0", 2, "not valid UTF-16-BE"),
        (b"\0# comment\nb: 1\n", 1, "control characters"),
        (b"#\0 comment\nb: 1\n", 1, "control characters"),
    ],
)
def test_a_file_that_cannot_be_decoded_is_refused_with_its_line_and_the_cause(data, line, cause):
    message = refusal(data).message
    assert message.startswith(f"{WHERE}, line {line}: ")
    assert cause in message


def test_a_file_that_is_no_secret_is_quoted():
    assert refusal(b"a: *typo").message.endswith("('*typo')")


def alias_bomb(first, use):
    levels = (f"l{n + 1}: &l{n + 1} {use % ', '.join([f'*l{n}'] * 9)}\n" for n in range(30))
    return f"l0: &l0 {first}\n{''.join(levels)}"


OVER_LIMIT = {
    "list bomb": (alias_bomb("[]", "[%s]"), "--max-values-nodes"),
    "merge bomb": (alias_bomb("{a: 1}", "{<<: [%s]}"), "--max-values-nodes"),
    "string bomb": (alias_bomb("x" * 100_000, "[%s]"), "--max-values-size"),
    "deep flow": ("a: " + "[" * 500, "--max-values-depth"),
    "deep block": ("a:\n" + "- " * 1_000_000, "--max-values-depth"),
    "deep aliases": (
        "l0: &l0 []\n" + "".join(f"l{n + 1}: &l{n + 1} [*l{n}]\n" for n in range(200)),
        "--max-values-depth",
    ),
    "huge": ("#" * 6_000_000, "--max-values-size"),
}


@pytest.mark.parametrize("name", OVER_LIMIT)
def test_a_file_over_a_limit_is_refused_with_the_flag_that_raises_it(name):
    text, flag = OVER_LIMIT[name]
    message = refusal(text.encode()).message
    assert message.startswith(WHERE)
    assert message.endswith(flag)


@pytest.mark.parametrize(("limit", "needed"), [("max_size", 8), ("max_depth", 3), ("max_nodes", 6)])
def test_limits_are_exact(limit, needed):
    data = b"a: [[1]]"
    assert parse_values(data, WHERE, limits=ValuesLimits(**{limit: needed})) == {"a": [[1]]}
    refusal(data, limits=ValuesLimits(**{limit: needed - 1}))


@pytest.mark.parametrize("start", [b"[" * 900, b"[" * 10**6, b'{"a":' * 10**5], ids=len)
def test_nesting_beyond_what_python_or_libyaml_can_take_is_still_a_fault(start):
    assert " nest" in refusal(start, limits=ValuesLimits(max_depth=10**6)).message


def test_a_damaged_file_gives_values_or_a_fault(rng, scale):
    refused = 0
    for _ in range(1000 * scale):
        text = generate.ValuesFile(rng).write("f").decode()
        try:
            compose(
                [parse_values(generate.damaged(rng, text, generate.CHARACTERS).encode(), "f")], []
            )
        except Fault as fault:
            assert fault.message.startswith("f, line ")
            refused += 1
    assert 100 * scale < refused < 900 * scale
