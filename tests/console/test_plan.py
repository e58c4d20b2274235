"""The plan fragment with no cluster: its words, its limits, and what it says if there is none."""

import asyncio
import html
import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from helmspoke_cli.console.pages.plan import making
from helmspoke_cli.plan.views import text
from helmspoke_core.faults import UserError
from tests.cli import hub_objects
from tests.cli.hub_objects import NOON, release, release_set
from tests.harness import eventually
from tests.plans.cli_samples import FLEET, changed, danger, field, group, hostile_plan, plan_of

NEW, OLD = "b" * 20, "a" * 20
PLAN = "/sets/apps/web/plan"
HISTORY = [
    {"number": 2, "revision": NEW, "started": NOON},
    {"number": 1, "revision": OLD, "started": NOON, "result": "Succeeded", "proven": True},
]
SNAPSHOT = {
    "name": "web",
    "namespace": "apps",
    "chartName": "web",
    "chartVersion": "1.0.0",
    "configDigest": "",
}


class Planner:
    """Gives the fragment a plan that a test has written down, and notes what was asked for."""

    def __init__(self):
        self.plan, self.asked, self.may_answer = FLEET, [], True

    async def __call__(self, _kube, _item, fields, _on_progress):
        self.asked.append(fields)
        while not self.may_answer:
            await asyncio.sleep(0.01)
        if isinstance(self.plan, Exception):
            raise self.plan
        return self.plan


@pytest.fixture
def planner(exhibit, monkeypatch):
    monkeypatch.setattr(making, "plan_stored", planner := Planner())
    history = [SNAPSHOT | {"version": n, "status": "superseded"} for n in (2, 1)]
    exhibit.put(release_set(revision=NEW, history=HISTORY), release(history=history))
    return planner


def words(page):
    return "".join(html.unescape(re.sub(r"<[^>]*>", "", page)).split())


def test_a_plan_has_every_line_of_the_commands_diff_and_its_dangers_come_first(exhibit, planner):
    page = exhibit.post(PLAN)

    printed = hub_objects.text(text.lines(FLEET)).splitlines()
    of_diffs = [line for line in printed if re.match(r" +[-+~] ", line)]
    assert len(of_diffs) > 12
    for line in [printed[0], *of_diffs, *FLEET.notes, "moon is offline", "size is required"]:
        assert "".join(line.split()) in words(page)
    assert page.index("Deletes data") < page.index("197 clusters get this")
    assert 'data-caution=", although 1 release would fail"' in page
    assert "edge-196" in page and 'data-clock="ago"' in page and "too large for this" not in page


@pytest.mark.parametrize(
    ("kind", "caution"), [("Restarts", ""), ("DeletesData", ", despite the dangers in its plan")]
)
def test_a_question_is_told_of_a_grave_danger(exhibit, planner, kind, caution):
    planner.plan = plan_of(group("upgrade", dangers=[danger(kind, "it would")]))

    assert f'data-caution="{caution}"' in exhibit.post(PLAN)


@pytest.mark.parametrize(
    ("path", "fields"),
    [
        (PLAN, {}),
        (f"{PLAN}?revision={NEW}&wave=prod", {"revision": NEW, "wave": "prod"}),
        (f"{PLAN}?to=1", {"revision": OLD}),
        ("/releases/apps/web/plan?to=1", {"helmRevision": 1}),
    ],
)
def test_the_address_says_what_is_planned(exhibit, planner, path, fields):
    exhibit.post(path)

    assert planner.asked == [fields]


@pytest.mark.parametrize(
    ("path", "cause"),
    [
        (f"{PLAN}?to=2", "never passed every wave"),
        (f"{PLAN}?revision={NEW}", "must name a set, its revision and its wave"),
        (f"{PLAN}?revision={NEW}&wave=a;b", "must name a set, its revision and its wave"),
        (f"/releases/apps/web/plan?revision={NEW}&wave=prod", "must name a set"),
        (PLAN, "No hub answered"),
    ],
)
def test_a_plan_that_cannot_be_made_is_a_warning_with_a_way_on(exhibit, planner, path, cause):
    planner.plan = UserError("no hub answered")

    page = exhibit.post(path)

    assert cause in page and "data-reload" in page and 'data-caution=", without a plan"' in page


def test_a_plan_that_takes_too_long_is_given_up_for_the_command(exhibit, planner, monkeypatch):
    planner.may_answer = False
    monkeypatch.setattr(making, "MOST_SECONDS", 0)

    page = exhibit.post(f"{PLAN}?to=1")

    assert "took over" in page and f"helmspoke rollback -n apps set/web --to {OLD}" in page


@pytest.mark.parametrize("limit", ["MOST_OF_ONE_USER", "MOST_AT_ONCE"])
def test_only_so_many_plans_run_at_once(exhibit, planner, monkeypatch, limit):
    planner.may_answer = False
    monkeypatch.setattr(making, limit, 2)
    with ThreadPoolExecutor() as threads:
        running = [threads.submit(exhibit.post, PLAN) for _ in range(2)]
        try:
            eventually(lambda: len(planner.asked) == 2)
            assert "2 plans under way" in exhibit.post(PLAN)
        finally:
            planner.may_answer = True

    assert all("Dangers" in each.result() for each in running)
    assert "Dangers" in exhibit.post(PLAN)


@pytest.mark.parametrize("piece", ["x", '"' * 1500, "😀\x00" * 40], ids=["short", "long", "wide"])
def test_any_plan_is_under_300_kb_and_says_what_is_cut(exhibit, planner, piece):
    notes = [f"{piece}{number}" for number in range(400)]
    objects = [changed("ConfigMap", piece, field("data.a", lines=[f"+{piece}"] * 8))] * 30
    dangers = [danger("Deletes", note) for note in notes]
    clusters = [f"edge-{number}" for number in range(300)]
    planner.plan = plan_of(
        group("fail", dangers=dangers, message=piece, notes=notes),
        *(group("upgrade", f"r{n}", clusters, objects=objects, cut=n) for n in range(40)),
        notes=notes,
    )

    page = exhibit.post(f"{PLAN}?revision={NEW}&wave=prod")

    assert len(page.encode()) < 300_000
    assert all(f"more {noun}s." in page for noun in ("danger", "group", "object", "line", "note"))
    assert f"helmspoke approve set/web -n apps --wave prod --revision {NEW}" in page


def test_a_large_object_hides_no_other(exhibit, planner):
    large = changed("ConfigMap", "large", field("data.a", lines=["+" + "x" * 900] * 200))
    small = changed("Service", "small", field("spec.type", "ClusterIP", "NodePort"))
    planner.plan = plan_of(group("upgrade", objects=[large, small]))

    page = exhibit.post(PLAN)

    assert "NodePort" in page and "more lines." in page


def test_a_charts_text_stays_text(exhibit, planner):
    for seed in range(15):
        planner.plan = hostile_plan(seed)

        page = exhibit.post(PLAN)

        assert not re.search("<img|<script|<!--|[\x00\x1b\u202e]", page)
        assert page.count("<details") == page.count("</details>")
