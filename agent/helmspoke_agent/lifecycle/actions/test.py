"""`helm test`, once for each revision."""

from helmspoke_agent.helm import arguments
from helmspoke_agent.lifecycle.context import ActionContext
from helmspoke_agent.lifecycle.decide import ignores_test_failures
from helmspoke_agent.lifecycle.observe import Observation
from helmspoke_agent.lifecycle.run_helm import explain, record_what_was_not_ready, supervise
from helmspoke_agent.lifecycle.verify import make_safe_for_helm
from helmspoke_agent.ownership.record import ActionResult, OwnerRecord, write_owner
from helmspoke_core.faults import Reason


async def run_tests(context: ActionContext, owner: OwnerRecord, observation: Observation) -> None:
    target, revision, attempts = (
        context.target,
        observation.history[0].revision,
        observation.state.attempts,
    )
    spec = context.spec
    await make_safe_for_helm(target, context.overseer.sealer, owner, observation.history)
    command = target.command("test", arguments.test(spec), spec.test.timeout or spec.timeout)
    what = f"Helm test of {target.release}, revision {revision},"
    reason, message, fault = Reason.TEST_SUCCEEDED, f"{what} succeeded", None
    if error := await supervise(target, context.overseer, command, f"Testing revision {revision}"):
        fault = await explain(target, context.overseer, Reason.TEST_FAILED, f"{what} failed", error)
        reason, message = Reason.TEST_FAILED, fault.message
    result = ActionResult(ok=not error, reason=reason, message=message, revision=revision)
    if result.ok or ignores_test_failures(context.spec, attempts.action):
        attempts = attempts.cleared()
    else:
        # Tests that are switched on for a running release must not get it uninstalled.
        counted = {"revision": revision if attempts.revision == revision else 0}
        failure = result.model_copy(update=counted)
        attempts = attempts.with_failure(failure, context.controls.requested_at)
    owner = await write_owner(target, owner, test=result, attempts=attempts)
    await record_what_was_not_ready(target, context.overseer, owner, fault)
