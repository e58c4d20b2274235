"""The test action, which runs once for each revision."""

from helmspoke_agent.helm import arguments
from helmspoke_agent.lifecycle.context import ActionContext
from helmspoke_agent.lifecycle.decide import ignores_test_failures
from helmspoke_agent.lifecycle.observe import Observation
from helmspoke_agent.lifecycle.run_helm import fault_for, record_what_was_not_ready, run_action
from helmspoke_agent.lifecycle.verify import make_safe_for_helm
from helmspoke_agent.ownership.record import ActionResult, OwnerRecord, write_owner
from helmspoke_core.faults import Reason


async def run_tests(context: ActionContext, owner: OwnerRecord, observation: Observation) -> None:
    """Run `helm test`, and record the result in the owner record."""
    target, spec = context.target, context.spec
    revision, attempts = observation.history[0].revision, observation.state.attempts
    await make_safe_for_helm(context, owner, observation.history)
    command = target.command("test", arguments.test(spec), spec.test.timeout or spec.timeout)
    what = f"Helm test of {target.release}, revision {revision},"
    reason, message, fault = Reason.TEST_SUCCEEDED, f"{what} succeeded", None
    if error := await run_action(context, command, f"Testing revision {revision}"):
        fault = await fault_for(context, Reason.TEST_FAILED, f"{what} failed", error)
        reason, message = Reason.TEST_FAILED, fault.message
    result = ActionResult(ok=not error, reason=reason, message=message, revision=revision)
    if result.ok or ignores_test_failures(spec, attempts.action):
        attempts = attempts.cleared()
    else:
        # Only a revision that the last attempt made may be remediated. Otherwise switching tests
        # on for a running release could get it uninstalled.
        failure = result.copy_with(revision=revision if attempts.revision == revision else 0)
        attempts = attempts.with_failure(failure, context.controls.requested_at)
    owner = await write_owner(target, owner, owner.copy_with(test=result, attempts=attempts))
    await record_what_was_not_ready(context, owner, fault)
