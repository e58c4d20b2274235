"""`problems_in` finds what an API server refuses, and says it in plain words."""

import copy
import subprocess
import sys

import pytest

from helmspoke_core.admission import problems_in
from helmspoke_core.admission.scalars import meaning_of
from helmspoke_core.admission.walk import MOST_PROBLEMS
from helmspoke_sandbox.rest import ApiError
from tests.check import admission_cases as cases
from tests.check.objects import body, release


@pytest.mark.parametrize(("sent", "start"), cases.MALFORMED, ids=lambda each: str(each)[:40])
def test_one_mistake_gives_one_problem_with_its_field_and_remedy(sent, start):
    (problem,) = problems_in(sent)
    assert str(problem).startswith(start)


def test_every_pattern_is_explained_in_words():
    patterns = {schema["pattern"] for schema in cases.all_schemas() if "pattern" in schema}
    assert len(patterns) > 15
    assert [pattern for pattern in patterns if not meaning_of(pattern)] == []


def test_the_checker_knows_every_keyword_that_the_crds_use():
    known = """type description properties additionalProperties propertyNames items required enum
        pattern minLength maxLength minimum maximum maxItems maxProperties x-kubernetes-validations
        x-kubernetes-preserve-unknown-fields x-kubernetes-int-or-string"""
    assert {key for schema in cases.all_schemas() for key in schema} <= set(known.split())


def test_no_value_is_quoted_and_the_object_is_not_changed():
    wrong = dict.fromkeys(["timeout", "values", "deletionPolicy", "suspend", "zzz"], "hunter2")
    sent = release(interval=None, **wrong)
    before = copy.deepcopy(sent)
    assert len(problems := problems_in(sent)) == 5
    assert "hunter2" not in str(problems)
    assert sent == before


def test_problems_are_bounded_and_other_kinds_have_none():
    assert len(problems_in(release(**{f"field{n}": 1 for n in range(500)}))) == MOST_PROBLEMS
    assert problems_in(body("Secret", "a", data=5)) == problems_in({}) == []


def test_importing_it_loads_neither_cel_nor_the_schemas():
    loaded = "{'cel_expr_python', 'helmspoke_core.api.crds'} & sys.modules.keys()"
    code = f"import sys, helmspoke_core.admission; assert not {loaded}"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_it_agrees_with_a_real_api_server_on_every_rule(fleet):
    hub, rules, broken = fleet.hub, cases.rule_messages(), set()
    dry_run = {"dryRun": "All", "fieldValidation": "Strict"}

    def compare(method, sent, accepted, stored=None):
        kind = f"{sent['kind']}.{sent['apiVersion'].partition('/')[0]}".removesuffix(".v1")
        path = hub.path(kind, sent["metadata"]["name"] if stored else "")
        try:
            hub.request(method, path, sent, dry_run)
            refusal = ""
        except ApiError as error:
            assert error.status in (400, 422), error
            refusal = error.message
        problems = problems_in(sent, stored and stored["spec"])
        assert (not refusal, not problems) == (accepted, accepted), (sent, refusal, problems)
        return {rule for rule in rules if rule in refusal}, {each.message for each in problems}

    for sent in cases.GOOD:
        compare("POST", sent, True)
    for sent, _ in cases.MALFORMED:
        compare("POST", sent, False)
    for sent in cases.BREAK_A_RULE:
        theirs, ours = compare("POST", sent, False)
        assert ours == theirs, sent
        broken |= theirs
    # No hub has this label, so nothing acts on the objects, or changes their resourceVersion.
    labels = {"helmspoke.io/release-label": "nobody"}
    for number, (before, after, accepted) in enumerate(cases.UPDATES):
        stored = hub.create(before | {"metadata": {"name": f"a{number}", "labels": labels}})
        theirs, ours = compare("PUT", stored | {"spec": after["spec"]}, accepted, before)
        assert ours == theirs, after
        broken |= theirs
    assert broken == rules, "each CEL rule needs a case that breaks it"
