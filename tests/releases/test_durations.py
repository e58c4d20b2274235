"""Durations may have days, and no agent is sent one: Helm and older agents can't read them."""

import json

import pytest
from pydantic import TypeAdapter

from helmspoke_core.api.base import Duration, seconds
from helmspoke_core.api.crds import structural_schema
from helmspoke_core.api.kinds import GIT_REPOSITORY, HELM_RELEASE
from helmspoke_core.api.release import ReleaseSpec
from helmspoke_core.api.sources import SOURCE_SPECS
from helmspoke_core.assignment import Removal
from helmspoke_hub.assignment.build import assignment_of
from helmspoke_hub.assignment.durations import DURATION_FIELDS, in_hours
from helmspoke_hub.releases.deletion import fitted_removal
from tests.harness.hub_state import CHART, FilledHub

PATTERN = TypeAdapter(Duration).json_schema()["pattern"]


@pytest.mark.parametrize(
    ("written", "sent"),
    [
        ("1d", "24h"),
        ("1d30m", "24h30m"),
        ("0.5d1s500ms", "12h1s500ms"),
        ("0d", "0s"),
        ("1d" * 32, "768h"),
        ("90m", "90m"),
    ],
)
def test_days_become_hours_of_the_same_length(written, sent):
    assert in_hours(written) == sent
    assert seconds(sent) == seconds(written)


def test_more_days_than_helm_can_read_become_its_longest_duration():
    assert in_hours("9" * 63 + "d") == "2562047h"


def durations_in(schema, path):
    if schema.get("pattern") == PATTERN:
        yield path
    if "items" in schema:
        yield from durations_in(schema["items"], path)
    for name, field in schema.get("properties", {}).items():
        yield from durations_in(field, f"{path}.{name}")


def test_every_duration_of_a_release_or_source_is_converted():
    found = set(durations_in(structural_schema(ReleaseSpec), "spec"))
    for model in SOURCE_SPECS.values():
        found |= set(durations_in(structural_schema(model), "sources.spec"))
    assert found == set(DURATION_FIELDS)


def test_an_assignment_and_a_removal_have_hours_and_the_values_stay():
    hub = FilledHub("east")
    hub.put(GIT_REPOSITORY, "charts", {"url": "https://git.example.com/c", "interval": "7d"})
    spec = {"cluster": "east", "chart": CHART, "timeout": "1d", "values": {"timeout": "1d"}}
    web = hub.put(HELM_RELEASE, "web", spec | {"uninstall": {"timeout": "2d"}})

    desired = json.loads(assignment_of(hub.view, web).desired)
    removal = json.loads(fitted_removal(hub.view, web.spec, Removal.of(web.spec, web.key, None)))

    assert (desired["spec"]["timeout"], desired["spec"]["values"]) == ("24h", {"timeout": "1d"})
    assert desired["sources"][0]["spec"]["interval"] == "168h"
    assert (removal["timeout"], removal["options"]["timeout"]) == ("48h", "48h")
