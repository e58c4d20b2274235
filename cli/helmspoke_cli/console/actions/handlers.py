"""The two requests of every action: GET asks, and POST does what was confirmed, or nothing."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from aiohttp import web

from helmspoke_cli.console.actions import (
    approving,
    deleting,
    reconciling,
    rights,
    rolling_back,
    suspending,
)
from helmspoke_cli.console.actions.once import Confirmations, Outcome, new_ticket
from helmspoke_cli.console.actions.question import Asking, PartlyDone, Question, sentence
from helmspoke_cli.console.web.addresses import address_of
from helmspoke_cli.console.web.refusal import Refusal
from helmspoke_cli.console.web.rendering import render
from helmspoke_cli.console.web.visit import VISIT, Visit
from helmspoke_cli.operate.hub_client import HubReader
from helmspoke_cli.operate.selection import DEPLOYABLE, EVERY_KIND
from helmspoke_core.api.kinds import HELM_RELEASE, HELM_RELEASE_SET, TARGET_CLUSTER, Kind
from helmspoke_core.digests import digest
from helmspoke_core.faults import UserError
from helmspoke_core.fleet.objects import HubObject
from helmspoke_core.kube.client import KubeError

_OPTIONS = ("wave", "revision", "to", "now", "force", "reset")
"""What an address may choose. Each is a flag of the command."""
_LONGEST_OPTION = 64
_NOT_LIVE = (
    "The console's data is not live, so it can't say what this would do. Wait until it is, or use "
    "the command line."
)
_PLACES = {
    HELM_RELEASE: ("Releases", "/releases/{namespace}/{name}"),
    HELM_RELEASE_SET: ("Rollouts", "/sets/{namespace}/{name}"),
    TARGET_CLUSTER: ("Clusters", "/clusters/{name}"),
}

_confirmations = Confirmations()


class Action(NamedTuple):
    """Something that a user can do to objects of some kinds."""

    name: str
    words: str
    """They come before the object's name, in the title of its question."""
    kinds: Sequence[Kind]
    ask: Callable[[Asking], Awaitable[Question]]
    """Raises `UserError` if it makes no sense now."""
    right: Callable[[HubObject], rights.Right] = rights.to_change


_ACTIONS = (
    Action("approve", "Approve a wave of", [HELM_RELEASE_SET], approving.ask, rights.to_approve),
    Action(
        "approve-deletion", "Approve a deletion by", DEPLOYABLE, deleting.ask, rights.to_approve
    ),
    Action("reconcile", "Reconcile", DEPLOYABLE, reconciling.ask),
    Action("rollback", "Roll back", DEPLOYABLE, rolling_back.ask),
    Action("suspend", "Pause", [HELM_RELEASE_SET], suspending.ask_to_suspend),
    Action(
        "suspend",
        "Suspend",
        [kind for kind in EVERY_KIND if kind != HELM_RELEASE_SET],
        suspending.ask_to_suspend,
    ),
    Action("resume", "Resume", EVERY_KIND, suspending.ask_to_resume),
)


class _Exchange:
    """One request about one action on one object."""

    def __init__(self, visit: Visit, action: Action, kind: Kind, sent: Mapping[str, object]):
        self.visit, self.action, self.item = visit, action, visit.subject(kind)
        self.sent = {name: text for name, text in sent.items() if text and isinstance(text, str)}
        self.options = {name: self.sent[name] for name in _OPTIONS if name in self.sent}
        if any(len(text) > _LONGEST_OPTION for text in self.options.values()):
            advice = f"A wave or a revision has at most {_LONGEST_OPTION} characters."
            raise Refusal(400, "The request is not valid", advice)

    async def ask(self) -> Outcome:
        visit, item, right = self.visit, self.item, self.action.right(self.item)
        if visit.view.outage:
            return self._stopped(503, "Not possible now", _NOT_LIVE, passing=True)
        if await right.is_lacking(visit.user.kube):
            return self._stopped(403, "You may not do this", right.advice, again=False)
        try:
            asking = Asking(item, self.options, visit.view, visit.view, visit.user.kube)
            return Outcome(200, {"question": await self.action.ask(asking)})
        except UserError as error:
            is_outdated = "revision" in self.options
            return self._stopped(409, "Not possible now", sentence(str(error)), again=is_outdated)

    async def answer(self) -> Outcome:
        if self.visit.view.outage:
            return self._stopped(503, "Nothing was done", _NOT_LIVE)
        try:
            question = await self._put_again()
        except UserError as error:
            return self._failed(error, may_be_done=False)
        if "review" in self.sent:
            return Outcome(200, {"question": question})
        if not question.act or self.sent.get("command") != question.command:
            # With no script, the question is not renewed when the user changes a choice.
            return Outcome(409, {"question": question, "unconfirmed": True})
        try:
            return Outcome(200, {"result": await question.act()}, has_acted=True)
        except UserError as error:
            return self._failed(error, may_be_done=True)

    async def _put_again(self) -> Question:
        """The question for the object as it is now. Raises `UserError` if that is another."""
        kube, ref = self.visit.user.kube, self.item.ref
        body = await kube.get(self.item.kind, ref.key)
        if not body or (item := HubObject(self.item.kind, body)).meta.uid != self.sent.get("uid"):
            raise UserError(f"{ref} was deleted or replaced since you were asked")
        question = await self.action.ask(
            Asking(item, self.sent, HubReader(kube), self.visit.view, kube)
        )
        is_same = all(self.sent.get(name, "") == text for name, text in question.shown.items())
        if self.sent.get("command") == question.command and not is_same:
            raise UserError(
                f"{ref} has changed since you were asked, so this would do something else"
            )
        return question

    def _failed(self, error: UserError, *, may_be_done: bool) -> Outcome:
        status, cause = error.status if isinstance(error, KubeError) else 409, sentence(str(error))
        if isinstance(error, PartlyDone):
            return self._stopped(502, "Only a part was done", cause)._replace(has_acted=True)
        if status == 403 and "cannot patch resource" in cause:
            cause = f"You may not do this. {self.action.right(self.item).advice}"
        if 400 <= status < 500:
            return self._stopped(status if status == 403 else 409, "Nothing was done", cause)
        if may_be_done:
            advice = f"{cause} Look at {self.item.ref} before you try again."
            unknown = self._stopped(502, "It is not known whether this was done", advice)
            return unknown._replace(has_acted=True)
        return self._stopped(502, "Nothing was done", cause)

    def _stopped(
        self, status: int, title: str, advice: str, *, again: bool = True, passing: bool = False
    ) -> Outcome:
        """An answer with nothing to confirm. `again` offers the question as it would be now."""
        options = {name: text for name, text in self.options.items() if name != "revision"}
        address = address_of(self.item.ref, self.action.name, **options) if again else None
        refusal = Refusal(status, title, advice)
        return Outcome(status, {"refusal": refusal, "again": address, "passing": passing})

    def page(self, outcome: Outcome, *, repeated: bool = False) -> web.Response:
        return render(
            self.visit.request,
            "question.html",
            status=outcome.status,
            section=_place_of(self.item.kind)[0],
            action=self.action,
            item=self.item,
            ticket=new_ticket(),
            repeated=repeated,
            **outcome.context,
        )


def _place_of(kind: Kind) -> tuple[str, str]:
    """The section that a kind belongs to, and the route of its objects."""
    return _PLACES.get(kind, ("Sources", f"/sources/{kind.name.lower()}/{{namespace}}/{{name}}"))


async def _ask(action: Action, kind: Kind, request: web.Request) -> web.Response:
    exchange = _Exchange(request[VISIT], action, kind, request.query)
    return exchange.page(await exchange.ask())


async def _answer(action: Action, kind: Kind, request: web.Request) -> web.Response:
    exchange = _Exchange(request[VISIT], action, kind, await request.post())
    key = digest([request[VISIT].user.name, request.path, exchange.sent])
    outcome, repeated = await _confirmations.carry_out(key, exchange.answer)
    return exchange.page(outcome, repeated=repeated)


def _routes() -> web.RouteTableDef:
    table = web.RouteTableDef()
    for action in _ACTIONS:
        for kind in action.kinds:
            path = f"{_place_of(kind)[1]}/{action.name}"
            table.get(path)(partial(_ask, action, kind))
            table.post(path)(partial(_answer, action, kind))
    return table


routes = _routes()
