"""Removing secret values from messages."""

import asyncio
import base64
import json
import re

import pytest

from helmspoke_agent.redaction.redactor import MARK, WITHHELD, Redactor
from helmspoke_agent.redaction.secrets import _PUBLIC, Secrets
from helmspoke_core.api.kinds import Key
from helmspoke_core.api.status import Condition, Observed
from helmspoke_core.assignment import Stamp
from helmspoke_core.report import Findings, Report
from helmspoke_helm.values import TargetPathValue, compose
from tests.values import generate
from tests.values.helm import HelmRefused

PASSWORD = "Zq7\"Xw'Kv\\Jm <é&😀> Pf+9%41"


def redactor(*secrets, values=None):
    redact = Redactor()
    for secret in secrets:
        redact.add(secret)
    redact.add_values(values)
    return redact


def helm_error(helm, composed, template="", schema=None):
    chart = helm.chart(template, **({"values.schema.json": json.dumps(schema)} if schema else {}))
    with pytest.raises(HelmRefused) as caught:
        helm.run("template", chart, "-f", "-", *composed.flags, stdin=composed.file)
    return str(caught.value)


def test_a_schema_failure_keeps_its_paths_and_loses_the_values(helm):
    rules = {
        "password": ({"pattern": "^[a-z]+$"}, PASSWORD),
        "user": ({"pattern": "^x$"}, "user"),
        "name": ({"enum": ["main"]}, "db"),
        "port": ({"type": "integer"}, "Zq7port"),
        "host": ({"format": "ipv4"}, "10.0.0.Zq7"),
        "pin": ({"maximum": 9}, 482913),
        "account": ({"maximum": 9}, 48291357),
        "ratio": ({"minimum": 9}, 0.0000482913),
    }
    values = {"db": {key: value for key, (_, value) in rules.items()}}
    schema = {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "properties": {"db": {"properties": {key: rule for key, (rule, _) in rules.items()}}},
    }
    error = helm_error(helm, compose([values], []), schema=schema)
    assert "Zq7" in error
    assert sorted(re.findall(r"at '/db/.*", redactor(values=values)(error))) == [
        f"at '/db/account': maximum: got {MARK}, want 9",
        f"at '/db/host': '{MARK}' is not valid ipv4",
        "at '/db/name': value must be 'main'",
        f"at '/db/password': '{MARK}' does not match pattern '^[a-z]+$'",
        f"at '/db/pin': maximum: got {MARK}, want 9",
        "at '/db/port': got string, want integer",
        f"at '/db/ratio': minimum: got {MARK}, want 9",
        f"at '/db/user': '{MARK}' does not match pattern '^x$'",
    ]


@pytest.mark.parametrize(
    ("template", "remains"),
    [
        ('{{ fail (printf "bad password %q" .Values.p) }}', f'bad password "{MARK}"'),
        ('{{ required (print "no user for " .Values.p) .Values.u }}', f"no user for {MARK}"),
        ("{{ mustToDate `2006` .Values.p }}", f'parsing time "{MARK}" as "2006"'),
        ("{{ range .Values.p }}{{ end }}", f"range can't iterate over {MARK}"),
        ("{{ include .Values.p . }}", f'no template "{MARK}"'),
        ("a: !!int {{ toJson .Values.p }}", f"cannot decode !!str `{MARK}`"),
    ],
)
def test_a_template_error_keeps_its_cause_and_loses_the_value(helm, template, remains):
    error = helm_error(helm, compose([{"p": PASSWORD}], []), template)
    redacted = redactor(PASSWORD)(error)
    assert remains in redacted
    assert not re.search("Zq7|Xw|Kv|Jm|Pf", redacted)


@pytest.mark.parametrize("content", [r"Zq7\Xw", "'Zq7'", "{Zq7,Xw9}", "-00482913", "TRUE"])
def test_content_is_removed_in_the_form_that_a_target_path_gives_it(helm, content):
    composed = compose([], [TargetPathValue("p", content.encode(), False, "Secret", True)])
    error = helm_error(helm, composed, '{{ fail (print "got " .Values.p) }}')
    got = re.search("got (.*)", redactor(content)(error))[1]
    assert got in (MARK, f"[{MARK} {MARK}]")


PIPELINES = [
    "toString",
    "quote",
    "squote",
    'printf "%+q"',
    "toJson",
    "toRawJson",
    "toJson | quote",
    "toJson | toJson | quote",
    "toYaml",
    "toYaml | quote",
    "nindent 4",
    "urlquery",
    "html",
    "js",
    "b64enc",
    'print "u" | b64enc',
    'print "u:" | b64enc',
    'printf "user:%s@host" | b64enc',
    "toJson | b64enc | quote",
    'print "u:" | b64enc | dict "auth" | toJson | b64enc',
]
# Characters that Helm's own functions fail on, or can't write so that they can be read back.
UNWRITABLE = {"html": "\0", "js": "\U0010ffff", "toYaml": "[\x7f\x80\x9f\ufffe\uffff]"}


@pytest.mark.parametrize("pipeline", PIPELINES)
def test_a_secret_is_removed_however_a_chart_encodes_it(helm, rng, scale, pipeline):
    """Whatever is left must be the same for any secret, but for quotes and YAML's block marks."""
    secrets = [
        "Z" + "Q".join(generate.text(rng, longest=6) for _ in range(rng.randint(5, 20))) + "Z"
        for _ in range(30 * scale)
    ]
    secrets = [re.sub(UNWRITABLE.get(pipeline.split()[0], ""), "", secret) for secret in secrets]
    for secret, text in zip(secrets, helm.evaluate(f". | {pipeline}", secrets), strict=True):
        left = redactor(secret)(f"before {text} after")
        assert re.fullmatch(rf"before [\s\"'\\|n-]*{re.escape(MARK)}[\"'\\]* after", left), text


@pytest.mark.parametrize(
    ("secret", "text", "expected"),
    [
        ("hunter2", "xhunter2y hunter2hunter2", "x#y #"),
        ("hunter2\n", 'password "hunter2"', 'password "#"'),
        (b"\xff\xfe\x00key\x80", r'data "\xff\xfe\x00key\x80" //4Aa2V5gA==', 'data "#" #'),
        ("p😀ssword", json.dumps("p😀ssword"), '"#"'),
        ("a b/c?d+e", "https://u:a%20b%2Fc%3Fd+e@h", "https://u:#@h"),
        ("it's", "'it''s'", "'#'"),
        ("it's secret", "'it'\\''s secret'", "'#'"),
        ("first line\nsecond line\n}\n", "line 2: second line }", "line 2: # }"),
        ("0123456789abcdefghijklmnop", "name 0123456789abcdefghi is taken", "name # is taken"),
        ("correct-horse", "cannot unmarshal `correct...` into", "cannot unmarshal `#` into"),
        ("abc", "abc, u:abc@h, my-abc, YWJj, dTphYmM=, abcd", "#, u:#@h, my-#, #, #, abcd"),
        ("abc", r'"x\nabc"', r'"x\n#"'),
        ("1", "got 1 at a.yaml:1:14, 1.2.1 or 10; MQ==", "got # at a.yaml:1:14, 1.2.1 or 10; #"),
        ("db", "'db' in .Values.db.host of apps/db", "'#' in .Values.db.host of apps/db"),
        ("a", "With no Meaning, YQ==", "With no Meaning, #"),
        ("true", "true is construed", "# is construed"),
        ("", "nothing to hide", "nothing to hide"),
        (" \n", "nothing to hide", "nothing to hide"),
    ],
)
def test_a_secret_is_removed_and_the_rest_stays(secret, text, expected):
    assert redactor(secret)(text) == expected.replace("#", MARK)


def test_overlapping_secrets_leave_no_piece_of_either():
    assert redactor("abcdefgh", "efghijkl")("<abcdefghijkl>") == f"<{MARK}>"


@pytest.mark.parametrize("offset", range(45, 60))
def test_a_secret_is_found_across_the_lines_of_wrapped_base64(offset):
    wrapped = base64.encodebytes(b"\xfe" * offset + b"hunter2" + b"\xfe" * 9).decode()
    assert redactor("hunter2")(f"data: {wrapped}") == f"data: {MARK}\n"


def test_every_leaf_of_parsed_values_is_removed_but_no_key():
    redact = redactor(values={"account": [25000000, {"token": "hunter2"}], "on": True, "no": None})
    text = "account 2.5e+07 25000000 token hunter2 on true no null"
    assert redact(text) == "account # # token # on # no null".replace("#", MARK)


def test_secrets_that_start_alike_are_told_apart():
    lines = [f"https://example.com/hooks/{number:06}-end" for number in range(5000)]
    redact = redactor("\n".join(lines))
    assert redact(f"<{lines[1234]}> <{lines[77][:-2]}> <https://exam>") == (
        f"<{MARK}> <{MARK}> <https://exam>"
    )


@pytest.mark.parametrize("before", range(32 * 1024 - 24, 32 * 1024 + 2, 5))
def test_a_long_text_is_cut_with_no_start_of_a_secret_left(before):
    left = redactor("Zq7-correct-horse")("." * before + "Zq7-correct-horse" + "." * 10**7)
    assert "Z" not in left and left.endswith("[...]") and len(left) < 33_000


def test_the_strings_of_one_report_share_one_effort():
    tangle = "%2525 \\\\\\\\x85 &amp;amp;amp; '''''''' ~001 + " * 3
    conditions = tuple(Condition.progressing(f"{tangle}{n}") for n in range(200))
    secrets = Secrets()
    asyncio.run(secrets.learn("values", [b"hunter2"]))

    report = Report(Key("apps", "web"), Stamp(), Findings(conditions=conditions))
    first, *_, last = secrets.redact_report(report).findings.conditions

    assert (first.message, last.message) == (f"{tangle}0", WITHHELD)


def test_a_text_with_too_many_readings_is_withheld():
    tangle = "".join(f"%2525{n} \\\\\\\\x85 &amp;amp;amp; '''''''' ~001 + " for n in range(99))
    assert redactor("hunter2")(f"{tangle} hunter2") == WITHHELD


def test_every_string_of_a_report_is_redacted_unless_its_field_is_public():
    class Future(Observed):
        notes: dict[str, tuple[str, ...]]

    secrets = Secrets()
    asyncio.run(secrets.learn("values", [b"hunter2"]))
    observed = Future(notes={"hunter2": ("a hunter2",)})
    findings = Findings(conditions=(Condition.progressing("hunter2"),), observed=observed)

    left = secrets.redact_report(Report(Key("a", "b"), Stamp(), findings)).findings

    assert (left.ready.message, left.observed.notes) == (MARK, {MARK: (f"a {MARK}",)})


@pytest.mark.parametrize("model", _PUBLIC)
def test_a_field_that_is_redacted_accepts_any_text(model):
    """Otherwise redacting it could make the report invalid, and so lose it."""
    schema = model.model_json_schema(by_alias=False)["properties"]
    for name in schema.keys() - _PUBLIC[model]:
        assert not re.search(r"'(pattern|enum|const|format|m..Length)':", str(schema[name])), name
