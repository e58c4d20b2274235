"""`postRenderers` and `commonMetadata`, as layers of kustomize behind a Helm plugin.

The manifest never passes through Python, so no YAML dialect can retype it.
"""

import contextlib
import json
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from helmspoke_agent.helm.errors import without_stack_dump
from helmspoke_core.api.base import Json
from helmspoke_core.api.release import ReleaseSpec
from helmspoke_core.process import MOST_STDERR
from helmspoke_helm.values.writing import write_values

_PLUGIN = "helmspoke-kustomize"
# Helm refuses empty output, even for a chart that renders nothing.
_SCRIPT = 'cat > "$1/0/manifest.yaml" && kustomize build "$1/$2" 2> "$1/error" && echo ---\n'


@dataclass(frozen=True, slots=True)
class Renderer:
    flags: tuple[str, ...] = ()
    folder: Path | None = None

    def explain(self, error: str) -> str:
        """Helm says that the plugin failed, and drops what kustomize said."""
        if self.folder and _PLUGIN in error and (said := self.folder / "error").exists():
            with said.open(errors="replace") as file:
                cause = without_stack_dump(file.read(MOST_STDERR)).replace(f"{self.folder}/", "")
            return f"kustomize can't apply postRenderers: {cause.removeprefix('Error: ').strip()}"
        return error


def install_plugin(plugins: Path) -> Path:
    folder = plugins / _PLUGIN
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "run.sh").write_text(_SCRIPT)
    command = {"command": "sh", "args": [str(folder / "run.sh")]}
    plugin = {
        "apiVersion": "v1",
        "type": "postrenderer/v1",
        "name": _PLUGIN,
        "version": "1.0.0",
        "runtime": "subprocess",
        "runtimeConfig": {"platformCommand": [command]},
    }
    (folder / "plugin.yaml").write_text(json.dumps(plugin))
    return plugins


def layers(spec: ReleaseSpec) -> list[Json]:
    """One kustomization for each step. None: the manifest is used as rendered."""
    steps = [r.kustomize.as_set() for r in spec.post_renderers if r.kustomize]
    if common := spec.common_metadata:
        transformers = [
            write_values(
                {
                    "apiVersion": "builtin",
                    "kind": kind,
                    "metadata": {"name": field},
                    field: pairs,
                    "fieldSpecs": [{"path": f"metadata/{field}", "create": True}],
                }
            ).decode()
            for kind, field, pairs in (
                ("LabelTransformer", "labels", common.labels),
                ("AnnotationsTransformer", "annotations", common.annotations),
            )
            if pairs
        ]
        steps.append({"transformers": transformers})
    return [step for step in steps if any(step.values())]


@contextlib.contextmanager
def renderer(spec: ReleaseSpec, scratch: Path) -> Iterator[Renderer]:
    """The release's post-rendering, for one Helm command within the block."""
    if not (steps := layers(spec)):
        yield Renderer()
        return
    with tempfile.TemporaryDirectory(dir=scratch) as root:
        for number, step in enumerate(steps):
            kustomization = {
                **step,
                "resources": [f"../{number - 1}" if number else "manifest.yaml"],
            }
            if step is steps[-1]:
                kustomization["sortOptions"] = {"order": "fifo"}
            folder = Path(root, str(number))
            folder.mkdir()
            (folder / "kustomization.yaml").write_bytes(write_values(kustomization))
        arguments = (f"--post-renderer-args={argument}" for argument in (root, len(steps) - 1))
        yield Renderer((f"--post-renderer={_PLUGIN}", *arguments), Path(root))
