"""Plans of a set's stored revision or of one wave, and the notes on its gates."""

from datetime import UTC, datetime

import pytest

from helmspoke_core.api.kinds import RELEASE_PLAN, SECRET, Key
from helmspoke_core.api.release import SourceKey
from helmspoke_core.assignment import selector_of
from helmspoke_core.capabilities import Capability
from helmspoke_core.faults import Fault
from helmspoke_hub.plans import gates
from helmspoke_hub.set_revisions import secret
from helmspoke_hub.set_revisions.model import RevisionContents, SetRevision, SourcePin
from helmspoke_hub.sets.template.render import blueprint_of
from helmspoke_hub.state.data_cache import DataRef
from tests.plans.hub_support import READY, PlanningHub, answer, on_hub, proposal, set_spec, spec

WEB = Key("apps", "web")
COMMIT, NOON = "a" * 40, "2030-01-01T12:00:00Z"
FORMER, LOST = "f" * 20, "0" * 20
NIGHTLY = {"schedule": "0 2 * * *", "duration": "3h", "timeZone": "Europe/Berlin"}


def gated(colour="blue", canary="east", paused=False, **prod):
    waves = [
        {"name": "canary", "clusterSelector": {"matchLabels": {"name": canary}}},
        {"name": "prod", "clusterSelector": {}, "approval": "Manual", **prod},
    ]
    return set_spec(paused=paused, values={"colour": colour}) | {"rollout": {"waves": waves}}


def entry(number, revision, **fields):
    return {"number": number, "revision": revision, "started": NOON, **fields}


def store_revision(hub, name, wanted):
    hub.release_set(name, wanted)
    parent = hub.view.release_set(Key("apps", name))
    source = SourceKey("GitRepository", Key("apps", "charts"))
    selector = selector_of(source, hub.view.source(source).spec.as_set(), "", "*")
    contents = RevisionContents(
        blueprint=blueprint_of(parent.meta, parent.spec),
        pins={str(source): SourcePin(source=source, selector=selector, revision=COMMIT)},
        dependencies={"a": "1"},
    )
    revision = SetRevision.of(contents, parent.key, b"key")
    ref = DataRef(SECRET, secret.secret_key("apps", revision.id))
    hub.state.data.store(ref, secret.body_for(parent.key, revision))
    return revision.id


@pytest.fixture
def hub():
    """The set was red, and is blue now. `hub.change(wanted, **status)` replaces it."""
    hub = PlanningHub("east", "west")
    hub.red, hub.blue = (store_revision(hub, "web", gated(colour)) for colour in ("red", "blue"))

    def change(wanted, newest=(), **status):
        older = [entry(2, hub.red, formerIds=[FORMER]), entry(1, LOST)]
        history = [entry(3, hub.blue, **dict(newest)), *older]
        status = READY | {"revision": hub.blue, "history": history} | status
        hub.release_set("web", wanted, ["east", "west"], status)

    hub.change = change
    change(gated())
    return hub


def web(**fields):
    return proposal("HelmReleaseSet", "web", **fields)


@pytest.mark.parametrize("by_former_id", [False, True])
def test_a_stored_revision_is_planned_with_its_own_template_and_pins(hub, by_former_id):
    hub.plan(web(revision=FORMER if by_former_id else hub.red))

    assert sorted(request.name for request in hub.requests) == ["web-east", "web-west"]
    for request in hub.requests:
        assert request.spec["values"] == {"colour": "red"}
        assert [pin["revision"] for pin in request.spec["pins"]] == [COMMIT]
        assert request.fields["dependencyPins"] == {"a": "1"}


def test_a_wave_limits_the_plan_to_its_clusters(hub):
    assert hub.outcomes(web(revision=hub.blue, wave="prod")) == {"web-west": "upgrade"}
    assert hub.outcomes(web(wave="canary")) == {"web-east": "upgrade"}
    assert "Wave rest selects no cluster" in hub.groups(web(wave="rest"))["web"].notes[0]


def test_only_the_sets_own_revisions_and_waves_can_be_planned(hub):
    foreign = store_revision(hub, "other", gated("green"))

    for fields, words in [
        ({"revision": foreign}, f"has no revision {foreign}"),
        ({"revision": LOST}, "is missing or can't be read"),
        ({"wave": "porod"}, "choose one of canary, prod, rest"),
    ]:
        with pytest.raises(Fault, match=words):
            hub.plan(web(**fields))


@pytest.mark.concurrent
@pytest.mark.parametrize(
    "proposed",
    [
        proposal("HelmRelease", "web", wave="prod"),
        web(revision=LOST, delete=True),
        web(spec=gated(), revision=LOST),
    ],
)
def test_a_revision_is_refused_beside_anything_but_a_stored_set(fleet, proposed):
    body = RELEASE_PLAN.body(Key(fleet.namespace, "plan"), spec={"objects": [proposed]})

    with pytest.raises(Exception, match="revision and wave are for a stored HelmReleaseSet"):
        fleet.hub.create(body)


def test_nothing_delays_a_rollback(hub):
    hold = {"to": hub.blue, "at": NOON}
    hub.change(gated(canary="nowhere", paused=True, windows=[NIGHTLY]), rollback=hold)

    plan = hub.plan(web(revision=hub.red))

    assert [(group.action, group.count, group.notes) for group in plan.groups] == [
        ("upgrade", 2, ())
    ]
    assert plan.notes == ()


def test_gates_are_noted_once_for_the_plan_and_split_no_group(hub):
    plan = hub.plan(web(spec=gated("green", windows=[NIGHTLY])))

    assert [group.count for group in plan.groups] == [2]
    window, approval = sorted(plan.notes, key=lambda note: "approval" in note)
    assert "`helmspoke approve set/web -n apps --wave prod`" in approval
    assert "wave prod of HelmReleaseSet apps/web" in window
    assert "window" in window


def test_a_gate_is_not_noted_if_its_wave_would_not_change(hub):
    hub.answers["web-west"] = answer("none")

    assert hub.plan(web()).notes == ()


def test_an_approval_counts_only_for_the_revision_that_has_it(hub):
    assert hub.plan(web(revision=hub.blue, wave="prod")).notes == ()
    hub.change(gated(), {"approvals": [{"wave": "prod", "by": "approver", "at": NOON}]})

    assert hub.plan(web()).notes == ()
    assert "wait for an approval" in hub.plan(web(spec=gated("green"))).notes[0]


@pytest.mark.parametrize(
    ("automatic", "edited", "words"),
    [
        (False, False, "`helmspoke resume set/web -n apps`"),
        (False, True, "`helmspoke resume set/web -n apps`"),
        (True, False, "a change to it, or `helmspoke reconcile set/web -n apps`"),
        (True, True, None),
    ],
)
def test_a_hold_is_noted_unless_the_change_ends_it(hub, automatic, edited, words):
    hub.change(set_spec(), rollback={"to": hub.red, "at": NOON, "automatic": automatic})

    notes = hub.plan(web(spec=set_spec(values={"a": 1})) if edited else web()).notes

    assert [words in note for note in notes] == ([True] if words else [])


@pytest.mark.parametrize(
    ("hour", "words"),
    [
        (0, "wait for a window. The next one opens at 2030-01-01 01:00 UTC"),
        (2, "begin only in a window. One is open until 2030-01-01 04:00 UTC"),
    ],
)
def test_a_window_note_says_when_it_opens_or_closes(hub, hour, words):
    hub.change(gated(windows=[NIGHTLY], approval="Automatic"))
    now = datetime(2030, 1, 1, hour, tzinfo=UTC).timestamp()

    notes = gates.notes_by_wave(hub.view.release_set(WEB), now, as_stored=True, approving=False)

    prod = f"The changes in wave prod of HelmReleaseSet apps/web {words}"
    assert [each.window for each in notes] == [None, prod, None]


def test_a_cluster_that_joins_waits_for_a_window_and_for_no_approval(hub):
    hub.change(gated(windows=[NIGHTLY]) | {"clusterSelector": {"matchLabels": {"name": "east"}}})
    hub.answers["web-east"] = answer("none")

    [note] = hub.plan(web(spec=gated(windows=[NIGHTLY]))).notes

    assert "window" in note


def test_a_cordon_takes_a_cluster_out_of_its_sets(hub):
    cordoned = {"access": [{"namespace": "*"}], "cordoned": True}

    groups = hub.groups(proposal("TargetCluster", "west", cordoned, labels={"name": "west"}))

    assert {name: [d.kind for d in each.dangers] for name, each in groups.items()} == {
        "web-west": ["Leaves"]
    }


def test_a_helm_revision_is_planned_whatever_the_spec_lacks(hub):
    hub.release("db", dependsOn=[{"name": "absent"}], valuesFrom=[on_hub("absent")])

    [group] = hub.plan(proposal("HelmRelease", "db", helmRevision=2)).groups

    assert (group.action, group.notes) == ("upgrade", ())
    assert hub.asked("db").fields["helmRevision"] == 2


def test_an_agent_that_would_ignore_the_helm_revision_is_not_asked(hub):
    hub.release("db")
    hub.connect("east", set(Capability) - {Capability.ROLLBACK})

    assert hub.outcomes(proposal("HelmRelease", "db", helmRevision=2)) == {"db": "AgentTooOld"}
    assert hub.requests == []


def test_a_releases_own_hold_is_noted_except_for_another_rollback(hub):
    hub.store("HelmRelease", "db", spec(), status=READY | {"rollback": {"to": 1, "at": NOON}})

    assert "helmspoke resume" in hub.groups(proposal("HelmRelease", "db"))["db"].notes[0]
    assert hub.groups(proposal("HelmRelease", "db", helmRevision=2))["db"].notes == ()
