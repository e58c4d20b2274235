"""Applies `postRenderers` and `commonMetadata`, by running kustomize from a Helm plugin.

The manifest never passes through Python, so differences between YAML parsers cannot change the type
of a value.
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
_SCRIPT = """\
cat > "$1/0/manifest.yaml" || exit
[ -z "$3" ] || exec 3>&1 > "$1/$3"
if [ "$2" -lt 0 ]; then cat "$1/0/manifest.yaml"; else kustomize build "$1/$2" 2> "$1/error"; fi &&
    echo --- && { [ -z "$3" ] || echo --- >&3; }
"""
_WITHHELD = "withheld.yaml"


@dataclass(frozen=True, slots=True)
class PostRenderPlugin:
    """The post-rendering of one Helm command: Helm's flags, and the folder of kustomize's files."""

    flags: tuple[str, ...] = ()
    folder: Path | None = None

    @property
    def withheld(self) -> Path:
        """The file that has all objects and hooks, if Helm was given none of them."""
        assert self.folder
        return self.folder / _WITHHELD

    def explain(self, error: str) -> str:
        """Replace Helm's error with kustomize's, if the post-renderer failed.

        Helm says only that the plugin failed, and drops kustomize's own message.
        """
        if self.folder and _PLUGIN in error and (error_file := self.folder / "error").exists():
            with error_file.open(errors="replace") as file:
                cause = without_stack_dump(file.read(MOST_STDERR)).replace(f"{self.folder}/", "")
            return f"kustomize can't apply postRenderers: {cause.removeprefix('Error: ').strip()}"
        return error


def install_plugin(plugins: Path) -> Path:
    """Write the plugin into the folder `plugins`, and return that folder."""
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
    """One kustomization for each post-rendering step. Empty if the release needs none."""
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
def renderer(
    spec: ReleaseSpec, scratch: Path, *, withhold: bool = False
) -> Iterator[PostRenderPlugin]:
    """Prepare the release's post-rendering for one Helm command, which must run in the block.

    With `withhold`, the result goes to a file and Helm gets no object. That is only for a dry run,
    which would otherwise fail on a kind that the cluster doesn't serve yet.
    """
    if not ((steps := layers(spec)) or withhold):
        yield PostRenderPlugin()
        return
    with tempfile.TemporaryDirectory(dir=scratch) as root:
        Path(root, "0").mkdir()
        for number, step in enumerate(steps):
            kustomization = {
                **step,
                "resources": [f"../{number - 1}" if number else "manifest.yaml"],
            }
            if step is steps[-1]:
                kustomization["sortOptions"] = {"order": "fifo"}
            folder = Path(root, str(number))
            folder.mkdir(exist_ok=True)
            (folder / "kustomization.yaml").write_bytes(write_values(kustomization))
        given = (root, len(steps) - 1, *([_WITHHELD] if withhold else []))
        arguments = (f"--post-renderer-args={argument}" for argument in given)
        yield PostRenderPlugin((f"--post-renderer={_PLUGIN}", *arguments), Path(root))
