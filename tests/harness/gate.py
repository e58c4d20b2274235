"""A `FilledHub` whose releases are planned as the controller does it, with the real evaluator."""

import asyncio
import contextlib
import dataclasses

from helmspoke_core.api.kinds import HELM_RELEASE
from helmspoke_core.api.status import READY, stored_condition
from helmspoke_core.service import background
from helmspoke_hub.releases.plan import plan_release
from tests.harness.hub_state import CHART, NOW, FilledHub
from tests.harness.waiting import TIMEOUT


class GatedHub(FilledHub):
    """It counts the writes of status, and keeps the questions that decisions have asked."""

    def __init__(self, *clusters):
        super().__init__(*clusters)
        self.writes = 0
        self.questions = []

    @contextlib.asynccontextmanager
    async def evaluating(self):
        async with background() as start:
            start(self.state.expressions.run())
            yield self

    def release(self, name, cluster="east", metadata=None, **spec):
        """Create or replace a release. It keeps its status."""
        new = self.unsaved(
            HELM_RELEASE, name, {"cluster": cluster, "chart": CHART, **spec}, **(metadata or {})
        )
        old = self.view.release(new.key)
        self.state.objects.update(old, dataclasses.replace(new, status=old.status if old else {}))
        return self.view.release(new.key)

    def plan(self, release):
        """Decide once, and request the evaluations. No status is written."""
        newest = self.view.release(release.key)
        decision = self.subscribe(str(release.key), lambda: plan_release(self.view, newest, NOW))
        self.state.expressions.request(decision.questions)
        self.questions += decision.questions
        return decision

    async def settle(self, release):
        """Decide and write status, until no answer is due and the status stays as it is."""
        for _ in range(20):
            decision, old = self.plan(release), self.view.release(release.key)
            if decision.status not in (None, old.status):
                self.writes += 1
                self.state.objects.update(old, dataclasses.replace(old, status=decision.status))
            elif decision.questions:
                await self.answered(release)
            else:
                return decision
        raise AssertionError(f"{release} never settles")

    async def answered(self, release):
        await until(lambda: str(release.key) in self.woken)

    async def deployed(self, release, *conditions, **observed):
        """Record that the release is Ready, in a report and in status."""
        self.report(self.view.release(release.key), *conditions, **observed)
        await self.settle(release)
        return self.view.release(release.key)

    def ready(self, release):
        return stored_condition(self.view.release(release.key).status, READY)


async def until(check):
    async with asyncio.timeout(TIMEOUT):
        while not check():
            await asyncio.sleep(0.002)


def opens(decision):
    """Whether the decision sends the agent a desired part."""
    return bool(decision.order and decision.order.desired)
