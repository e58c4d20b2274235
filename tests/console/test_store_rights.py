"""When a user's rights are asked for, and how long an answer stands, on a virtual clock.

`test_signin_chart` has the same with real RBAC.
"""

import asyncio
import contextlib

import pytest

from helmspoke_cli.console.fleet.coverage import MOST_DISCOVERED, MOST_NAMED, Coverage
from helmspoke_cli.console.fleet.rights import EVERYTHING, Reviewer
from helmspoke_cli.console.fleet.store import Store
from helmspoke_cli.console.user import User
from helmspoke_core.api.kinds import CUSTOM_KINDS, HELM_RELEASE, HELM_RELEASE_SET, Key
from helmspoke_core.kube.client import KubeError


class Desk:
    """A reviewer whose questions are answered from a table: the namespaces of each group."""

    def __init__(self):
        self.store, self.allowed, self.error = Store(), {"team": {"n0"}}, None
        self.questions = self.running = self.most_running = 0
        self.reviewer = Reviewer(self.store, self._answer)
        self.fill(2)

    def fill(self, namespaces):
        for number in range(namespaces):
            body = HELM_RELEASE.body(Key(f"n{number}", "web"), spec={"cluster": "east"})
            self.store.put(HELM_RELEASE, body)

    async def rights(self, namespace="", group="team"):
        return await self.reviewer.rights_of(User("someone", (group,), None, ""), namespace)

    async def keep_a_page_open(self, seconds):
        for _ in range(seconds):
            await asyncio.sleep(1)
            rights = await self.rights()
        return rights

    async def _answer(self, user, verb, kind, namespace):
        self.questions, self.running = self.questions + 1, self.running + 1
        self.most_running = max(self.most_running, self.running)
        try:
            await asyncio.sleep(0.04)
        finally:
            self.running -= 1
        if self.error:
            raise self.error
        return not {"", namespace}.isdisjoint(self.allowed.get(user.groups[0], ()))


@pytest.fixture
async def desk(clock):
    async with contextlib.aclosing((desk := Desk()).reviewer):
        yield desk


def namespaces(rights):
    return {namespace for _, namespace in rights.readable}


async def test_rights_in_all_namespaces_take_one_question_for_each_kind(desk):
    desk.allowed["team"] = {""}

    assert [await desk.rights(each) for each in ("", "n1", "absent")] == [EVERYTHING] * 3
    assert desk.questions == len(CUSTOM_KINDS)


async def test_a_tenant_has_each_kind_of_its_namespace_and_no_other_users_rights(desk):
    rights = await desk.rights()

    assert namespaces(rights) == {"n0"}
    assert rights.may_read(HELM_RELEASE_SET, "n0"), "although there is no set yet"
    assert namespaces(await desk.rights(group="another")) == set()


async def test_a_namespace_with_no_objects_is_asked_about_when_an_address_names_it(desk):
    desk.allowed["team"].add("empty")
    await desk.rights()
    asked = desk.questions

    await desk.rights("Not a namespace")
    assert desk.questions == asked
    assert namespaces(await desk.rights("empty")) == {"n0", "empty"}


async def test_a_right_is_revoked_or_granted_within_seconds_and_no_page_waits(desk, clock):
    await desk.rights()
    desk.allowed["team"], before = {"n1"}, clock.elapsed

    assert namespaces(await desk.keep_a_page_open(8)) == {"n1"}
    assert clock.elapsed - before == pytest.approx(8)


@pytest.mark.parametrize("outage", [None, "No hub is running."])
async def test_a_user_who_returns_gets_nothing_on_old_answers(desk, outage):
    await desk.rights()
    desk.allowed["team"], desk.store.outage = {"n1"}, outage
    await asyncio.sleep(16)

    assert namespaces(await desk.keep_a_page_open(1)) <= {"n1"}


@pytest.mark.parametrize(
    ("status", "outage", "stands", "lapsed"),
    [
        (0, None, 13, 17),
        (0, "The hub is lost.", 295, 310),
        (401, "Sign in.", 4, 8),
        (403, None, 4, 8),
    ],
)
async def test_rights_that_cant_be_confirmed_lapse_and_later_return(
    desk, status, outage, stands, lapsed
):
    at_first = await desk.rights()
    desk.error, desk.store.outage = KubeError(status, "no"), outage

    assert await desk.keep_a_page_open(stands) == at_first
    rights = await desk.keep_a_page_open(lapsed - stands)
    assert (rights.readable, rights.pending) == (set(), True)
    assert "so nothing is shown" in rights.doubt

    desk.error = desk.store.outage = None
    assert await desk.keep_a_page_open(4) == at_first


async def test_500_namespaces_are_searched_once_and_delay_no_revocation(desk):
    desk.fill(500)
    desk.allowed["team"] = {"n499"}

    assert (await desk.rights()).pending, "a page doesn't wait for the whole search"
    assert namespaces(await desk.keep_a_page_open(5)) == {"n499"}
    assert desk.most_running <= 12

    asked, desk.allowed["team"] = desk.questions, set()
    assert namespaces(await desk.keep_a_page_open(7)) == set()
    assert desk.questions - asked < 40


def test_only_so_many_namespaces_are_followed_and_a_user_can_name_more(caplog):
    coverage = Coverage()
    coverage.listed = frozenset()

    for named, most in ((False, MOST_DISCOVERED), (True, MOST_DISCOVERED + MOST_NAMED)):
        for number in range(100):
            coverage.want((HELM_RELEASE.name, f"n{number}"), named=named)
        assert coverage.wanted.qsize() == most
    assert caplog.text.count("choose some with --namespace") == 1
