"""`helm test`, once for each revision."""

from helmspoke_agent.helm import arguments
from helmspoke_agent.lifecycle.context import Job
from helmspoke_agent.lifecycle.decide import ignores_test_failures
from helmspoke_agent.lifecycle.observe import Sight
from helmspoke_agent.lifecycle.run_helm import explain, record_what_was_not_ready, supervise
from helmspoke_agent.lifecycle.verify import make_safe_for_helm
from helmspoke_agent.ownership.record import Owner, Result, write_owner
from helmspoke_core.faults import Reason


async def run_tests(job: Job, owner: Owner, sight: Sight) -> None:
    target, revision, attempts = job.target, sight.history[0].revision, sight.observed.attempts
    spec = job.spec
    await make_safe_for_helm(target, job.overseer.sealer, owner, sight.history)
    command = target.command("test", arguments.test(spec), spec.test.timeout or spec.timeout)
    what = f"Helm test of {target.release}, revision {revision},"
    reason, message, fault = Reason.TEST_SUCCEEDED, f"{what} succeeded", None
    if error := await supervise(target, job.overseer, command, f"Testing revision {revision}"):
        fault = await explain(target, job.overseer, Reason.TEST_FAILED, f"{what} failed", error)
        reason, message = Reason.TEST_FAILED, fault.message
    result = Result(ok=not error, reason=reason, message=message, revision=revision)
    if result.ok or ignores_test_failures(job.spec, attempts.action):
        attempts = attempts.cleared()
    else:
        # Tests that are switched on for a running release must not get it uninstalled.
        counted = {"revision": revision if attempts.revision == revision else 0}
        failure = result.model_copy(update=counted)
        attempts = attempts.with_failure(failure, job.controls.requested_at)
    owner = await write_owner(target, owner, test=result, attempts=attempts)
    await record_what_was_not_ready(target, job.overseer, owner, fault)
