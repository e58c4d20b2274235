"""The JSON Schemas for editors, under a real validator."""

import functools
import json

import pytest
from jsonschema import Draft7Validator

from helmspoke_core.api.kinds import CUSTOM_KINDS
from helmspoke_sandbox.shipped import MANIFESTS
from tests.check import admission_cases as cases
from tests.check.objects import release, source

# Python's `$` also matches before a last line feed, and JSON Schema has no largest integer.
BEYOND_A_SCHEMA = [release(timeout="1m\n"), release(maxHistory=1e30)]


@functools.cache
def validator(name):
    schema = json.loads((MANIFESTS / "schemas" / f"{name.lower()}.json").read_text())
    Draft7Validator.check_schema(schema)
    return Draft7Validator(schema)


def verdicts(sent):
    return {validator(name).is_valid(sent) for name in ("all", sent["kind"])}


def test_they_accept_what_admission_accepts(example_objects):
    good = [each for each in [*cases.GOOD, *example_objects] if each["kind"] in CUSTOM_KINDS]
    assert {each["kind"] for each in good} == set(CUSTOM_KINDS)
    assert [each for each in good if verdicts(each) != {True}] == []


def test_they_reject_typos_wrong_types_and_refused_fields():
    bad = [each for each, _ in cases.MALFORMED if each["kind"] in CUSTOM_KINDS]
    assert [each for each in bad if verdicts(each) != {False}] == BEYOND_A_SCHEMA


@pytest.mark.parametrize(
    ("sent", "valid"),
    [
        (release() | {"kind": "HelmRelase"}, False),
        (release() | {"apiVersion": "helmspoke.io/v2"}, False),
        (source() | {"apiVersion": "helmspoke.io/v1"}, False),
        (release(zzz=1) | {"apiVersion": "helm.toolkit.fluxcd.io/v2"}, True),
        ({"apiVersion": "v1", "kind": "ConfigMap"}, True),
        (None, True),
    ],
)
def test_the_schema_for_all_kinds_leaves_other_tools_objects_alone(sent, valid):
    assert validator("all").is_valid(sent) is valid


def test_an_editor_gets_descriptions_and_the_remedy_for_a_refused_field():
    fields = validator("HelmRelease").schema["properties"]["spec"]["properties"]
    assert all(field["description"] for field in fields.values())
    assert "helmspoke cluster add" in fields["kubeConfig"]["errorMessage"]
