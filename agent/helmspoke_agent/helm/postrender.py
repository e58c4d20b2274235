"""Prepares `postRenderers` and `commonMetadata` for Helm, which has `plugin` apply them."""

import contextlib
import json
import os
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from helmspoke_agent.helm import plugin
from helmspoke_agent.helm.errors import without_stack_dump
from helmspoke_core.api.base import Json
from helmspoke_core.api.kinds import Key
from helmspoke_core.api.release import ReleaseSpec
from helmspoke_core.process import MOST_STDERR
from helmspoke_helm.values.composition import ComposedValues
from helmspoke_helm.values.writing import write_values

_PLUGIN = "helmspoke-postrender"


@dataclass(frozen=True, slots=True)
class TemplateInputs:
    """What Helm renders. With these, the plugin can undo Helm's own changes to the manifest."""

    release: Key
    chart: Path
    values: ComposedValues


@dataclass(frozen=True, slots=True)
class PostRenderPlugin:
    """The post-rendering of one Helm command: Helm's flags, and the plugin's folder."""

    flags: tuple[str, ...] = ()
    folder: Path | None = None

    @property
    def withheld(self) -> Path:
        """The file that has all objects and hooks, if Helm was given none of them."""
        assert self.folder
        return self.folder / plugin.WITHHELD

    def explain(self, error: str) -> str:
        """Replace Helm's error with the plugin's, if the plugin failed.

        Helm says only that it failed, and drops its message.
        """
        if self.folder and _PLUGIN in error and (error_file := self.folder / plugin.ERROR).exists():
            with error_file.open(errors="replace") as file:
                cause = without_stack_dump(file.read(MOST_STDERR))
            return cause.replace(f"{self.folder}/", "").strip()
        return error


def install_plugin(plugins: Path) -> Path:
    """Write the plugin into the folder `plugins`, and return that folder."""
    folder = plugins / _PLUGIN
    folder.mkdir(parents=True, exist_ok=True)
    python = [f"PYTHONPATH={os.environ.get('PYTHONPATH', '')}", sys.executable, "-P"]
    # Helm's own language is chosen for speed, and must not reach the programs that it starts.
    command = {"command": "env", "args": ["LC_MESSAGES=C", *python, "-m", plugin.__name__]}
    metadata = {
        "apiVersion": "v1",
        "type": "postrenderer/v1",
        "name": _PLUGIN,
        "version": "1.0.0",
        "runtime": "subprocess",
        "runtimeConfig": {"platformCommand": [command]},
    }
    (folder / "plugin.yaml").write_bytes(write_values(metadata))
    return plugins


def layers(spec: ReleaseSpec) -> list[Json]:
    """The release's post-rendering, as kustomizations. Empty if the release needs none.

    This is part of a release's digest, so a change to its form would upgrade releases.
    """
    steps = _kustomizations(spec)
    transformers = [
        write_values(
            {
                "apiVersion": "builtin",
                "kind": f"{'Label' if field == 'labels' else 'Annotations'}Transformer",
                "metadata": {"name": field},
                field: pairs,
                "fieldSpecs": [{"path": f"metadata/{field}", "create": True}],
            }
        ).decode()
        for field, pairs in _common_metadata(spec).items()
    ]
    return [*steps, {"transformers": transformers}] if transformers else steps


def _kustomizations(spec: ReleaseSpec) -> list[Json]:
    steps = [r.kustomize.as_set() for r in spec.post_renderers if r.kustomize]
    return [step for step in steps if any(step.values())]


def _common_metadata(spec: ReleaseSpec) -> dict[str, dict[str, str]]:
    common = spec.common_metadata
    fields = {"labels": common.labels, "annotations": common.annotations} if common else {}
    return {field: pairs for field, pairs in fields.items() if pairs}


@contextlib.contextmanager
def renderer(
    spec: ReleaseSpec,
    scratch: Path,
    inputs: TemplateInputs | None = None,
    *,
    withhold: bool = False,
) -> Iterator[PostRenderPlugin]:
    """Prepare the release's post-rendering for one Helm command, which must run in the block.

    With `withhold`, the result goes to a file and Helm gets no object. That is only for a dry run,
    which would otherwise fail on a kind that the cluster doesn't serve yet.
    """
    steps, common = _kustomizations(spec), _common_metadata(spec)
    if not (steps or common or withhold):
        yield PostRenderPlugin()
        return
    with tempfile.TemporaryDirectory(dir=scratch) as root:
        command = _helm_template(inputs, Path(root)) if inputs else []
        request = plugin.Request(steps, common, withhold, command)
        Path(root, plugin.REQUEST).write_text(json.dumps(request))
        flags = (f"--post-renderer={_PLUGIN}", f"--post-renderer-args={root}")
        yield PostRenderPlugin(flags, Path(root))


def _helm_template(inputs: TemplateInputs, folder: Path) -> list[str]:
    """The command that renders `inputs`, whose values this writes to `folder`."""
    release, values = inputs.release, folder / "values.yaml"
    values.write_bytes(inputs.values.file)
    return [
        *("helm", "template", release.name, str(inputs.chart), f"--namespace={release.namespace}"),
        *(f"--values={values}", *inputs.values.flags, "--skip-schema-validation"),
    ]
