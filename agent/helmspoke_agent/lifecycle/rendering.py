"""Renders a release with the command that would deploy it, as a dry run."""

import asyncio
import json
from dataclasses import dataclass, replace
from pathlib import Path

from helmspoke_agent.cluster.target import Target
from helmspoke_agent.helm import arguments, postrender
from helmspoke_agent.lifecycle.run_helm import HelmError, run_for_output
from helmspoke_agent.ownership.record import ActionName
from helmspoke_core.api.base import Json
from helmspoke_core.api.release import ReleaseSpec
from helmspoke_helm.manifests import HOOK, ObjectRef, metadata_map, read_objects
from helmspoke_helm.storage.record import Record
from helmspoke_helm.values import ComposedValues

_SOURCE_FILE = "postrenderer.helm.sh/postrender-filename"
UNCHECKED = ("--take-ownership", "--skip-schema-validation", "--disable-openapi-validation")
"""Flags for a render that is only compared, and whose values no schema need accept."""


@dataclass(frozen=True, slots=True, repr=False)
class Rendering:
    """The objects and hooks of one revision. Nothing in it is hidden yet."""

    objects: dict[ObjectRef, Json]
    hooks: dict[ObjectRef, Json]

    @classmethod
    async def of(cls, record: Record) -> "Rendering":
        hooks = "\n---\n".join(hook.get("manifest", "") for hook in record.hooks)
        objects = await read_objects(record.manifest, record.key.namespace)
        return cls(objects, await read_objects(hooks, record.key.namespace))

    @property
    def everything(self) -> dict[ObjectRef, Json]:
        return self.objects | self.hooks

    def hooks_for(self, event: str) -> list[ObjectRef]:
        return [ref for ref, body in self.hooks.items() if event in _events_of(body)]


def _events_of(hook: Json) -> list[str]:
    written = str(metadata_map(hook, "annotations").get(HOOK)).lower().split(",")
    return [
        event.strip().removesuffix("-success") for event in written
    ]  # `test-success` is `test`.


@dataclass(frozen=True, slots=True)
class Renderer:
    """Runs the dry runs of one plan. All use the same command, so that they can be compared."""

    target: Target
    action: ActionName
    was_server_side: bool = True
    has_usable_history: bool = True
    """False if `helm upgrade` would refuse the history as it is now, or would not find it."""
    withhold: bool = False
    """Keep the objects from Helm, which then doesn't check them against the cluster."""

    async def render(
        self, spec: ReleaseSpec, chart: Path, values: ComposedValues, *flags: str
    ) -> Rendering | HelmError:
        target, withhold = self.target, self.withhold or self._uses_template
        inputs = postrender.TemplateInputs(target.release, chart, values)
        with postrender.renderer(
            spec, target.cluster.scratch(spec), inputs, withhold=withhold
        ) as plugin:
            verb, options = self._command(spec)
            argv = [str(chart), "--values=-", *values.flags, *options, *plugin.flags, *flags]
            command = target.command(verb, [*argv, "--dry-run=server"], spec.timeout, values.file)
            output = await run_for_output(target, command, None)
            if isinstance(output, HelmError):
                return replace(output, text=plugin.explain(output.text))
            if withhold:
                return await self._read(plugin.withheld, has_hooks=not spec.manifests)
        return await Rendering.of(Record(await asyncio.to_thread(json.loads, output), {}))

    @property
    def _uses_template(self) -> bool:
        return self.action == "upgrade" and not self.has_usable_history

    def _command(self, spec: ReleaseSpec) -> tuple[str, list[str]]:
        if self._uses_template:
            skips = spec.upgrade.disable_schema_validation
            return "template", ["--is-upgrade", *(["--skip-schema-validation"] if skips else [])]
        if self.action == "install":
            return "install", [*arguments.install(spec), "--output=json"]
        return "upgrade", [*arguments.upgrade(spec, self.was_server_side), "--output=json"]

    async def _read(self, file: Path, *, has_hooks: bool) -> Rendering:
        text = await asyncio.to_thread(file.read_text, "utf-8", "replace")
        rendering = Rendering({}, {})
        for ref, body in (await read_objects(text, self.target.release.namespace)).items():
            annotations = metadata_map(body, "annotations")
            if annotations.pop(_SOURCE_FILE, None) and not annotations:
                del body["metadata"]["annotations"]
            is_hook = has_hooks and HOOK in annotations
            (rendering.hooks if is_hook else rendering.objects)[ref] = body
        return rendering
