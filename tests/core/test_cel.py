"""The CEL evaluator: the language, its messages, its limits and its worker."""

import asyncio
import contextlib
import subprocess
import sys

import psutil
import pytest

from helmspoke_core.cel import ErrorKind, Evaluator, ExpressionError, Unavailable, connection

PLANTED = "hunter2"
OBJECT = {
    "kind": "Cluster",
    "type": "Opaque",
    "metadata": {"name": "pg", "generation": 2, "labels": {"app.kubernetes.io/version": "1.2"}},
    "spec": {"instances": 3, "ratio": 2.5, "ports": [{"port": 5432}], "none": None},
    "status": {
        "ready": 3,
        "since": "2026-01-02T03:04:05Z",
        "zones": ["a", "b"],
        "conditions": [{"type": "Ready", "status": "True"}, {"type": "Synced", "status": "False"}],
    },
    "data": {"password": PLANTED, "huge": 10**400, "large": 2**64, "nul": "a\0b", "half": "\ud800"},
}
RESULTS = {
    "status.conditions.filter(e, e.type == 'Ready').all(e, e.status == 'True')": True,
    "status.conditions.filter(e, e.type == 'Synced').all(e, e.status == 'True')": False,
    "status.conditions.filter(e, e.type == 'Absent').all(e, e.status == 'False')": True,
    "status.conditions.exists_one(e, e.status == 'False')": True,
    "has(status.phase) && status.phase == 'Running'": False,
    "status.phase == 'Running' || status.ready == spec.instances": True,
    "status.?phase.orValue('Pending')": "Pending",
    "metadata.labels[?'app.kubernetes.io/version'].hasValue()": True,
    "status.ready > spec.ratio && status.ready == 3.0": True,
    "kind.lowerAscii() + '/' + '%s'.format([metadata.name])": "cluster/pg",
    "status.zones.join(',').split(',')": ["a", "b"],
    "metadata.name.matches('^p.$') && type == 'Opaque'": True,
    "string(base64.decode('cGc=')) == metadata.name": True,
    "sets.contains(status.zones, ['b']) && !sets.contains(status.zones, ['b', 'c'])": True,
    "sets.equivalent(status.zones, ['b', 'a', 'a']) && !sets.equivalent([1, 2], [1])": True,
    "sets.intersects([1, 2], [2.0]) && !sets.intersects([[1]], [[true]])": True,
    "sets.contains(spec.ports, [{'port': 5432}])": True,
    "spec.ports[0].port": 5432,
    "spec.ports[0]": {"port": 5432},
    "spec.none": None,
    "timestamp(status.since) + duration('1h')": "2026-01-02T04:04:05Z",
    "timestamp(status.since).getHours()": 3,
    "[duration('100s'), duration('1.5s'), b'pg']": ["100s", "1.5s", "cGc="],
    "data.huge > data.large && data.large > 1": True,
    "data.nul == 'a' || size(data.half) != 1": False,
    "'é😀'": "é😀",
}
FAILURES = {
    "status.phase == 'Running'": 'the field "phase" does not exist',
    "metadata.labels['a.b/c']": 'the field "a.b/c" does not exist',
    "self.status.ready": 'there is no variable or field "self"',
    "kind.nothing()": 'there is no function "nothing"',
    "spec.none.x": "read from null",
    "spec.ports[3]": "outside its list",
    "status.ready / 0": "divided by zero",
    "status.?phase": "orValue",
    "1.0 / 0.0": "not a JSON value",
    "{1: 2}": "not a JSON value",
    "spec[data.password]": "a field or key does not exist",
    "kind.matches(data.password + '(')": "regular expression",
    "int(data.password)": "converted",
    "data.password + 1": "wrong type",
    "{data.password: 1, data.password: 2}": "can't be evaluated",
    "timestamp(status.since).getHours(data.password)": "",
    "('%' + data.password).format([1])": "",
}
SLOW = "items.all(i, !text.matches('(a|b)*a(a|b){500}c' + string(i)))"
SLOW_ON = {"items": list(range(9000)), "text": "ab" * 50_000}
GREEDY = "text.replace('a', text).size() > 0"
GREEDY_ON = {"text": "a" * 50_000}


@pytest.fixture
async def cel():
    async with contextlib.aclosing(Evaluator()) as evaluator:
        yield evaluator


def workers():
    found = []
    for child in psutil.Process().children():
        with contextlib.suppress(psutil.Error):
            if "helmspoke_core.cel.worker" in child.cmdline():
                found.append(child)
    return found


async def error_of(call):
    with pytest.raises(ExpressionError) as raised:
        await call
    return raised.value


async def test_expressions_as_flux_users_write_them(cel):
    results = await asyncio.gather(*(cel.evaluate(each, OBJECT) for each in RESULTS))

    assert repr(dict(zip(RESULTS, results, strict=True))) == repr(RESULTS)


async def test_a_failed_evaluation_is_an_error_that_quotes_no_data(cel):
    for expression, words in FAILURES.items():
        await cel.check(expression)
        error = await error_of(cel.evaluate(expression, OBJECT))

        assert error.kind is ErrorKind.FAILED, expression
        assert words in error.message, expression
        assert PLANTED not in error.message


async def test_only_a_boolean_is_true(cel):
    assert await cel.is_true("status.ready == 3", OBJECT)
    assert not await cel.is_true("status.ready == 4", OBJECT)
    for expression in ("status.ready", "'true'", "[true]"):
        assert "not true or false" in (await error_of(cel.is_true(expression, OBJECT))).message


async def test_bad_syntax_is_invalid_and_says_where(cel):
    for expression, words in {
        "a &&\n b c": "syntax error at line 2, column 4",
        "": "syntax error",
        "has(status)": "must be a field selection",
        "(" * 500 + "1" + ")" * 500: "nested too deeply",
        "'\ud800'": "not valid CEL",
    }.items():
        for call in (cel.check(expression), cel.evaluate(expression, OBJECT)):
            error = await error_of(call)
            assert (error.kind, words in error.message) == (ErrorKind.INVALID, True), error


def nested(depth):
    value = []
    for _ in range(depth):
        value = [value]
    return value


@pytest.mark.parametrize(
    ("expression", "variables", "words"),
    [
        (SLOW, SLOW_ON, "1s of CPU time"),
        (GREEDY, GREEDY_ON, "256 MiB of memory"),
        ("a.all(x, a.all(y, true))", {"a": list(range(200))}, "10,000 iterations"),
        ("a + a", {"a": "x" * 2**20}, "1 MiB for its result"),
        ("size(a)", {"a": "x" * 2**22}, "4 MiB for its variables"),
        ("size(a)", {"a": nested(700)}, "nested too deeply"),
        ("size(a)", {"a": nested(5000)}, "nested too deeply"),
    ],
    ids=["time", "memory", "iterations", "result", "variables", "depth", "more depth"],
)
async def test_an_expression_is_bounded_and_the_next_one_works(cel, expression, variables, words):
    error = await error_of(cel.evaluate(expression, variables, tenant="greedy"))

    assert (error.kind, words in error.message) == (ErrorKind.TOO_COSTLY, True), error
    assert await cel.evaluate("1 + 1", variables) == 2


async def test_a_costly_expression_is_remembered_for_its_tenant_only(cel):
    await error_of(cel.evaluate(GREEDY, GREEDY_ON, tenant="greedy"))

    again = await error_of(cel.evaluate(GREEDY, GREEDY_ON, tenant="greedy"))

    assert again.kind is ErrorKind.TOO_COSTLY
    assert not workers()
    assert await cel.evaluate(GREEDY, {"text": "a"}, tenant="modest") is True


async def test_a_tenant_with_many_costly_expressions_does_not_hold_up_another(cel):
    costly = [
        asyncio.create_task(error_of(cel.evaluate(GREEDY + " " * n, GREEDY_ON, tenant="greedy")))
        for n in range(20)
    ]
    await costly[0]

    for number in range(20):
        assert await cel.evaluate("n", {"n": number}, tenant="modest") == number

    assert sum(task.done() for task in costly) < 10
    for task in costly:
        task.cancel()
    await asyncio.wait(costly)


async def test_a_killed_worker_is_replaced(cel):
    await cel.check("1")
    (worker,) = workers()
    worker.kill()

    assert await cel.evaluate("1 + 1", {}) == 2


async def test_a_cancelled_evaluation_leaves_no_answer_for_the_next(cel):
    await cel.check("1")
    cancelled = asyncio.create_task(cel.evaluate("'first'", {}))
    await asyncio.sleep(0)
    cancelled.cancel()

    assert await cel.evaluate("'second'", {}) == "second"


async def test_a_worker_that_cannot_start_is_no_verdict_on_the_expression(cel, monkeypatch, caplog):
    monkeypatch.setattr(connection, "_WORKER", "no_such_module")

    assert isinstance(await error_of(cel.evaluate("true", {})), Unavailable)
    assert "no_such_module" in caplog.text


async def test_the_worker_runs_only_while_it_is_used(cel, monkeypatch):
    monkeypatch.setattr(connection, "IDLE_SECONDS", 0.05)
    assert not workers()
    await cel.check("1")
    assert workers()

    while workers():
        await asyncio.sleep(0.02)
    await cel.check("1")

    assert not workers()
    assert await cel.evaluate("1", {}) == 1


def test_no_service_loads_the_library():
    services = "import sys, helmspoke_hub.app, helmspoke_agent.app"
    subprocess.run(
        [sys.executable, "-c", f"{services}; assert 'cel_expr_python' not in sys.modules"],
        check=True,
    )
