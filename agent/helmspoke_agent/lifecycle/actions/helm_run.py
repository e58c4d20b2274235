"""The Helm commands of one install or upgrade: the checks, the dry runs and the real one."""

import asyncio
import json
import logging
from contextlib import AbstractContextManager
from dataclasses import replace

from helmspoke_agent.helm import arguments, postrender
from helmspoke_agent.helm.errors import is_about_ownership
from helmspoke_agent.helm.program import Command
from helmspoke_agent.lifecycle import who_waits
from helmspoke_agent.lifecycle.actions import existing_objects, kubectl_fields, preflight, wait
from helmspoke_agent.lifecycle.actions.crds import apply_crds
from helmspoke_agent.lifecycle.check_values import helm_can_validate, validate_values
from helmspoke_agent.lifecycle.context import ActionContext
from helmspoke_agent.lifecycle.observe import Observation
from helmspoke_agent.lifecycle.run_helm import HelmError, delay_reporter, run_action, run_for_output
from helmspoke_agent.ownership.record import ActionName, OwnerRecord, write_owner
from helmspoke_helm.storage.record import Record

log = logging.getLogger(__name__)

_TAKE_OWNERSHIP = "--take-ownership"


class HelmRun:
    """One install or upgrade, up to the exit of Helm.

    Helm first runs without `--take-ownership`, whatever the spec says. Only its refusal shows that
    an object exists already, and it has changed nothing by then.
    """

    def __init__(
        self,
        context: ActionContext,
        owner: OwnerRecord,
        observation: Observation,
        action: ActionName,
        what: str,
        flags: list[str],
    ) -> None:
        self._context = context
        self._observation = observation
        self._action = action
        self._what = what
        self._options = context.spec.install if action == "install" else context.spec.upgrade
        self._flags = list(flags)
        self._resolution = existing_objects.Resolution()
        self.owner = owner
        """The owner record as it is stored, also if `run` raises."""
        self.waits_because: str | None = None
        """Why Helm must wait for the objects by itself, if it must."""

    async def run(self) -> HelmError | None:
        error = await self._check_values() or await apply_crds(
            self._context, self._options.crds, installing=self._action == "install"
        )
        history = self._observation.history
        error = error or await preflight.prepare(self._context, history, self._action)
        error = error or await self._attempt()
        if error and is_about_ownership(error.text) and await self._resolve_ownership():
            error = await self._attempt()
        if error is None:
            await self._save(self.owner.copy_with(ceded=self._resolution.ceded))
            if self._context.spec.manifests:
                await kubectl_fields.release(self._context.target, self._resolution.taken)
        return error

    async def _check_values(self) -> HelmError | None:
        if self._options.disable_schema_validation or await helm_can_validate(self._context):
            return None
        self._flags.append("--skip-schema-validation")
        return await validate_values(self._context)

    async def _attempt(self) -> HelmError | None:
        context = self._context
        if isinstance(cause := await self._why_helm_waits(), HelmError):
            return cause
        if cause:
            log.info("Helm waits by itself, because %s", cause)
        self.waits_because = cause
        planned = wait.plan(
            context, self._observation, self._action, self._what, helm_waits=bool(cause)
        )
        await self._save(self.owner.copy_with(wait=planned))
        with self._renderer() as renderer:
            command = self._command(*renderer.flags)
            error = await run_action(context, command, f"Running {self._what}")
            error = error and replace(error, text=renderer.explain(error.text))
        return wait.with_hint(context, error, cause)

    async def _why_helm_waits(self) -> str | HelmError | None:
        context, action = self._context, self._action
        if self._options.disable_wait:
            return None
        if cause := who_waits.cause_in_spec(context.spec, action):
            return cause
        if not await who_waits.may_render_cause(context.spec, action, context.inputs):
            return None
        context.report_progress(f"Running {self._what}")
        if isinstance(rendered := await self._dry_run(), Record):
            return await who_waits.cause_in_revision(context.target, context.spec, action, rendered)
        if rendered.from_helm and not is_about_ownership(rendered.text):
            return "its dry run failed"  # The real run says why, if it fails too.
        return rendered

    async def _resolve_ownership(self) -> bool:
        """Returns whether Helm may succeed if it runs again."""
        context, action = self._context, self._action
        if not existing_objects.may_resolve(context, self.owner, action):
            return False
        if not isinstance(rendered := await self._dry_run(_TAKE_OWNERSHIP), Record):
            return False
        if (found := await existing_objects.resolve(context, self.owner, action, rendered)) is None:
            return False
        self._resolution = found
        if found.taken:
            self._flags.append(_TAKE_OWNERSHIP)
            await self._save(self.owner.copy_with(adopted=True))
        return True

    async def _dry_run(self, *more: str) -> Record | HelmError:
        """The same command as the real one, so that the chart sees the same `.Release`."""
        context = self._context
        with self._renderer() as renderer:
            command = self._command(*renderer.flags, *more, "--dry-run=server", "--output=json")
            command = replace(command, on_delay=delay_reporter(context, "Rendering the chart"))
            output = await run_for_output(context.target, command, context.cancellation)
        context.cancellation.raise_if_superseded()
        if isinstance(output, HelmError):
            return output
        return Record(await asyncio.to_thread(json.loads, output), {})

    def _renderer(self) -> AbstractContextManager[postrender.PostRenderPlugin]:
        spec, target, inputs = self._context.spec, self._context.target, self._context.inputs
        steps = (*spec.post_renderers, *self._resolution.post_renderers)
        return postrender.renderer(
            spec.copy_with(post_renderers=steps),
            target.cluster.scratch(spec),
            postrender.TemplateInputs(target.release, inputs.chart.path, inputs.values),
        )

    def _command(self, *more: str) -> Command:
        spec, inputs = self._context.spec, self._context.inputs
        agent_waits = self.waits_because is None
        if self._action == "install":
            has_history = bool(self._observation.history)
            flags = arguments.install(spec, agent_waits=agent_waits, replace=has_history)
        else:
            was_server_side = self._observation.history[0].server_side
            flags = arguments.upgrade(spec, was_server_side, agent_waits=agent_waits)
        argv = [str(inputs.chart.path), "--values=-", *inputs.values.flags]
        argv += [*(flag for flag in flags if flag != _TAKE_OWNERSHIP), *self._flags, *more]
        timeout = self._options.timeout or spec.timeout
        return self._context.target.command(self._action, argv, timeout, inputs.values.file)

    async def _save(self, updated: OwnerRecord) -> None:
        self.owner = await write_owner(self._context.target, self.owner, updated)
