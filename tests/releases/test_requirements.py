"""The gate's decisions about `dependsOn[].healthy` and `readyExpr`."""

import pytest

from helmspoke_core.api.kinds import GIT_REPOSITORY, HELM_RELEASE, HELM_RELEASE_SET, Key
from helmspoke_core.api.names import RELEASE_LABEL, SHARE_WITH
from helmspoke_core.api.status import HEALTHY, READY, Condition, SourceStatus, stored_condition
from helmspoke_core.cel import connection
from helmspoke_core.faults import Reason
from helmspoke_hub.assignment.build import assignment_of
from helmspoke_hub.releases.plan import plan_release
from helmspoke_hub.state import expressions
from helmspoke_hub.state.expressions import Outcome
from tests.harness.gate import GatedHub, opens, until
from tests.harness.hub_state import CHART, CRASHING, INSTALLED, NOW, WELL

UNJUDGED = Condition.of(HEALTHY, None, Reason.ACCESS_DENIED, "may not read Pods")
FAILED = Condition.of(READY, False, Reason.UPGRADE_FAILED, "no")
WAITS, INVALID, OPEN = "DependencyNotReady", "InvalidCELExpression", "Progressing"
AT_2 = "dep.status.lastAttemptedRevision == '2'"
GREEDY = "dep.spec.values.a.replace('a', dep.spec.values.a) != ''"


@pytest.fixture
async def hub():
    async with GatedHub("east", "west").evaluating() as hub:
        yield hub


def dependent(hub, name="web", values=None, **entry):
    return hub.release(name, "west", dependsOn=[{"name": "db", **entry}], values=values or {})


async def outcome(hub, release):
    """The reason and the message at which it settles. Only `Progressing` sends the change."""
    decision, ready = await hub.settle(release), hub.ready(release)
    assert opens(decision) == (ready.reason == OPEN), ready
    return ready.reason, ready.message


@pytest.mark.parametrize(
    ("spec", "conditions", "then", "reason", "words"),
    [
        ({}, [WELL], None, OPEN, ""),
        ({}, [CRASHING], None, WAITS, "is Ready but not Healthy"),
        ({}, [UNJUDGED], None, WAITS, "not known to be Healthy"),
        ({}, [], None, WAITS, "not known to be Healthy"),
        ({"health": {"disabled": True}}, [], None, WAITS, "has `health.disabled`"),
        ({}, [], "old agent", WAITS, "too old to report health"),
        ({}, [WELL], "offline", WAITS, "on an offline cluster"),
        ({}, [WELL], "edited", WAITS, "is not Ready"),
        ({}, [WELL], "failed", WAITS, "is not Ready"),
    ],
)
async def test_a_change_waits_for_a_healthy_dependency(hub, spec, conditions, then, reason, words):
    if then == "old agent":
        hub.connect("east", capabilities=())
    db = await hub.deployed(hub.release("db", **spec), *conditions)
    match then:
        case "offline":
            hub.state.agents["east"].go_offline()
        case "edited":
            hub.release("db", values={"v": 2})
        case "failed":
            hub.report(db, WELL, ready=FAILED)

    found, message = await outcome(hub, dependent(hub, healthy=True))

    assert (found, words in message) == (reason, True), message
    assert "CrashLoopBackOff" not in message
    assert opens(await hub.settle(dependent(hub, "plain"))) == (words != "is not Ready")


def foreign(hub, kind, spec, *conditions, **status):
    stored = [each.as_json() | {"observedGeneration": 1} for each in (INSTALLED, *conditions)]
    status |= {"observedGeneration": 1, "conditions": stored}
    hub.put(kind, "db", spec, status, labels={RELEASE_LABEL: "blue"})


@pytest.mark.parametrize(
    ("conditions", "words"),
    [([WELL], "is at work"), ([CRASHING], "not Healthy"), ([], "has no Healthy condition")],
)
async def test_another_installations_release_is_judged_by_its_status(hub, conditions, words):
    foreign(hub, HELM_RELEASE, {"cluster": "east", "chart": CHART}, *conditions)

    assert words in (await outcome(hub, dependent(hub, healthy=True)))[1]


@pytest.mark.parametrize(
    ("counts", "words"),
    [
        ({"healthy": 2}, "is at work"),
        ({"healthy": 1, "degraded": 1}, "not Healthy"),
        ({}, "not known to be Healthy"),
    ],
)
async def test_another_installations_set_is_judged_by_its_counts(hub, counts, words):
    spec = {"clusterSelector": {}, "template": {"spec": {"chart": CHART}}}
    foreign(hub, HELM_RELEASE_SET, spec, clusters=2, updated=2, **counts)
    web = dependent(hub, kind="HelmReleaseSet", healthy=True)

    assert words in (await outcome(hub, web))[1]


async def test_only_a_change_waits_and_only_for_its_own_entries(hub):
    db = await hub.deployed(hub.release("db"), WELL, last_attempted_revision="2")
    web = await hub.deployed(dependent(hub, healthy=True, readyExpr=AT_2), WELL)
    hub.plan(web)

    await hub.deployed(db, CRASHING, last_attempted_revision="3")

    assert str(web.key) not in hub.woken and hub.ready(web).holds
    assert opens(await hub.settle(hub.release("front", dependsOn=[{"name": "web"}])))
    edited = dependent(hub, values={"v": 2}, healthy=True, readyExpr=AT_2)
    assert (await outcome(hub, edited))[0] == WAITS
    hub.report(db, WELL, last_attempted_revision="2")
    assert str(web.key) in hub.woken


@pytest.mark.parametrize("entry", [{"healthy": True}, {"readyExpr": AT_2}])
async def test_a_newer_commit_waits_too(hub, entry):
    db, web = hub.release("db"), dependent(hub, **entry)
    names = {"kind": "GitRepository", "name": "charts", "namespace": "apps", "selector": "s"}
    hub.report(web, sources=(SourceStatus(**names, revision="1", newest="2"),))
    await hub.deployed(db, CRASHING, last_attempted_revision="1")
    hub.state.polls.request(polls := hub.plan(web).polls)

    await hub.deployed(db, CRASHING, last_attempted_revision="1", polled=polls.number)
    assert not (await hub.settle(web)).order.admitted

    await hub.deployed(db, WELL, last_attempted_revision="2", polled=polls.number)
    assert (await hub.settle(web)).order.admitted == {"s": "2"}


EXPRESSIONS = {
    "dep.spec.values.version == self.spec.values.version": (OPEN, ""),
    "dep.metadata.labels['tier'] == 'data' && self.metadata.name != dep.metadata.name": (OPEN, ""),
    "dep.status.conditions.exists(c, c.type == 'Healthy' && c.status == 'True')": (OPEN, ""),
    "dep.metadata.generation == dep.status.observedGeneration": (OPEN, ""),
    "dep.spec.values.version > self.spec.values.version": (WAITS, "readyExpr is false"),
    "dep.status.phase == 'Up'": (WAITS, 'the field "phase" does not exist'),
    "!(dep.status.phase == 'Up')": (WAITS, 'the field "phase" does not exist'),
    "dependency.spec.suspend": (WAITS, 'no variable or field "dependency"'),
    "dep.spec.values.version ==": (INVALID, "syntax error at line 1"),
    "dep.spec.values.version": (INVALID, "not true or false"),
    "'true'": (INVALID, "not true or false"),
    GREEDY: (INVALID, "MiB of memory"),
    # Each of these would change its own result, if it saw what the gate writes.
    "has(self.status.waitingFor) ? 1 : false": (WAITS, "is false"),
    "self.status.conditions.exists(c, c.type == 'Stalled') ? false : 1": (INVALID, "not true"),
}


async def test_an_expression_opens_the_gate_only_if_it_is_true(hub):
    values = {"version": 2, "a": "a" * 50_000}
    await hub.deployed(
        hub.release("db", metadata={"labels": {"tier": "data"}}, values=values), WELL
    )
    for number, (expression, (reason, words)) in enumerate(EXPRESSIONS.items()):
        web = dependent(hub, f"web{number}", {"version": 2}, readyExpr=expression)
        hub.writes = 0

        found, message = await outcome(hub, web)

        assert (found, words in message) == (reason, True), (expression, message)
        assert hub.writes <= 2, expression
        status = hub.view.release(web.key).status
        assert bool(stored_condition(status, "Stalled")) == (reason == INVALID)
        assert status.get("waitingFor") == ("HelmRelease apps/db" if reason == WAITS else None)
        hub.plan_purely(plan_release, hub.view.release(web.key), NOW)


async def test_a_true_expression_does_not_replace_ready(hub):
    await hub.deployed(hub.release("db"), ready=FAILED)

    assert "is not Ready" in (await outcome(hub, dependent(hub, readyExpr="true")))[1]


async def test_each_entry_must_hold_and_is_named_by_its_place(hub):
    await hub.deployed(hub.release("db"))
    entries = [{"name": "db", "readyExpr": text} for text in ("true", "false", "1 == 1")]

    _, message = await outcome(hub, hub.release("web", dependsOn=entries))

    assert "dependsOn[1].readyExpr is false" in message


async def test_a_result_for_older_inputs_never_opens_the_gate(hub):
    db = await hub.deployed(hub.release("db"), last_attempted_revision="2")
    web = dependent(hub, values={"go": True}, readyExpr=f"{AT_2} && self.spec.values.go")
    assert opens(await hub.settle(web))

    hub.report(db, last_attempted_revision="3")
    assert not opens(await hub.settle(web)), "status is behind the report"
    await hub.settle(db)
    assert not opens(hub.plan(web)), "the answer is behind status"
    assert (await outcome(hub, web))[0] == WAITS

    await hub.deployed(db, last_attempted_revision="2")
    (asked,) = hub.plan(web).questions
    hub.release("web", "west", dependsOn=web.spec.as_set()["dependsOn"], values={"go": False})
    await until(lambda: hub.view.answer(asked.key).outcome is Outcome.TRUE)
    assert not opens(hub.plan(web)), "the answer is for the spec before the edit"
    assert (await outcome(hub, web))[0] == WAITS


@pytest.mark.parametrize("relabelled", ["db", "web"])
async def test_a_relabel_outdates_a_true_result_at_once(hub, relabelled):
    await hub.deployed(hub.release("db"))
    web = dependent(hub, readyExpr="dep.metadata.labels == self.metadata.labels")
    assert opens(await hub.settle(web))

    spec = hub.view.release(Key("apps", relabelled)).spec.as_set()
    hub.release(relabelled, metadata={"labels": {"v": "2"}}, **spec)

    assert not opens(hub.plan(web))
    assert (await outcome(hub, web))[0] == WAITS


async def test_a_changing_dependency_makes_no_write_and_a_quiet_one_no_evaluation(hub):
    db, web = await hub.deployed(hub.release("db")), dependent(hub, readyExpr=AT_2)
    await hub.deployed(db, last_attempted_revision="3")
    await hub.settle(web)
    for revision in "456":
        await hub.deployed(db, last_attempted_revision=revision)
        hub.writes = 0
        await hub.settle(web)
        assert hub.writes == 0

    hub.questions.clear()
    await hub.deployed(db, last_attempted_revision="6")
    await hub.settle(web)

    assert hub.questions == []


async def test_bad_syntax_shows_at_once_although_no_change_waits(hub):
    await hub.deployed(hub.release("db"))
    await hub.deployed(dependent(hub, readyExpr="true"))
    hub.report(web := dependent(hub, readyExpr="true &&"))

    assert not stored_condition(hub.plan(web).status, READY).holds
    assert (await outcome(hub, web))[0] == INVALID
    assert hub.ready(await hub.deployed(dependent(hub, readyExpr="false"))).holds


async def test_a_new_hub_leaves_a_deployed_dependent_as_it_is(hub):
    db = await hub.deployed(hub.release("db"), CRASHING)
    entries = [{"name": "db", "healthy": True}, {"name": "db", "readyExpr": "1"}]
    web = await hub.deployed(hub.release("web", "west", dependsOn=entries))

    async with GatedHub("east", "west").evaluating() as new:
        del new.state.agents._agents["west"]
        for release in (db, web):
            new.state.objects.update(None, release)
        await new.deployed(db, CRASHING)
        await new.settle(web)

    assert (new.writes, new.ready(web).holds) == (0, True)


@pytest.mark.parametrize(
    ("shared", "expression", "reason", "words"),
    [
        ("others", "true", "AccessDenied", SHARE_WITH),
        ("apps", f"{AT_2} && dep.metadata.labels.tier == 'data'", OPEN, ""),
        ("apps", "dep.spec.values.password.startsWith('h')", WAITS, "only some fields"),
        ("apps", "dep.spec.postRenderers.size() > 0", WAITS, "only some fields"),
        ("apps", "dep.metadata.annotations.size() > 0", WAITS, "only some fields"),
        ("apps", "dep.status.conditions.exists(c, has(c.message))", WAITS, "is false"),
    ],
)
async def test_an_expression_reads_no_values_of_another_namespace(
    hub, shared, expression, reason, words
):
    hub.put(GIT_REPOSITORY, "charts", {"url": "https://git.example.com/x"}, namespace="data")
    meta = {"namespace": "data", "annotations": {SHARE_WITH: shared}, "labels": {"tier": "data"}}
    patches = [{"kustomize": {"patches": [{"patch": "hunter2"}]}}]
    db = hub.release("db", metadata=meta, values={"password": "hunter2"}, postRenderers=patches)
    await hub.deployed(db, WELL, last_attempted_revision="2")

    found, message = await outcome(hub, dependent(hub, namespace="data", readyExpr=expression))

    assert (found, words in message) == (reason, True), message
    assert "hunter2" not in repr([question.variables() for question in hub.questions])
    assert opens(await hub.settle(dependent(hub, "other", namespace="data", healthy=True)))


async def test_one_namespaces_costly_expressions_do_not_hold_up_another(hub):
    hub.put(GIT_REPOSITORY, "charts", {"url": "https://git.example.com/x"}, namespace="calm")
    calm = {"namespace": "calm"}
    await hub.deployed(hub.release("db", metadata=calm))
    await hub.deployed(hub.release("db", values={"a": "a" * 50_000}))
    costly = [dependent(hub, f"web{n}", readyExpr=GREEDY + " " * n) for n in range(20)]
    for release in costly:
        hub.plan(release)

    web = hub.release("web", metadata=calm, dependsOn=[{"name": "db", "readyExpr": "true"}])

    assert opens(await hub.settle(web))
    assert sum(not hub.plan(release).questions for release in costly) < 10


async def test_without_a_worker_a_change_waits_and_is_tried_again(hub, monkeypatch):
    monkeypatch.setattr(expressions, "_RETRY_UNAVAILABLE_SECONDS", 0.01)
    await hub.deployed(hub.release("db"))
    web = dependent(hub, readyExpr="true")
    with monkeypatch.context() as broken:
        broken.setattr(connection, "_WORKER", "no_such_module")
        reason, message = await outcome(hub, web)
        assert (reason, "could not run" in message) == (WAITS, True)

    while not opens(hub.plan(web)):
        await hub.answered(web)


async def test_answers_are_dropped_with_their_last_reader(hub):
    await hub.deployed(hub.release("db"))
    await hub.settle(dependent(hub, readyExpr="false"))
    keys = {question.key for question in hub.questions}
    assert len(keys) == 2 and all(map(hub.view.answer, keys))

    await hub.settle(dependent(hub))

    assert not any(map(hub.view.answer, keys))


async def test_no_agent_gets_the_fields_and_they_change_no_digest(hub):
    hub.connect("west", capabilities=())
    plain = assignment_of(hub.view, dependent(hub))

    gated = assignment_of(hub.view, dependent(hub, healthy=True, readyExpr="true"))

    assert (gated.desired, gated.stamp.desired) == (plain.desired, plain.stamp.desired)
    assert (gated.fault, gated.agent_outdated) == (None, None)
