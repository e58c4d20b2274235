"""Applies patches and images with kustomize, and keeps only the changes that they ask for.

kustomize does more than it is asked to. It drops objects and annotations that have a meaning to it,
rounds large numbers, and merges list entries that have the same name. So it runs a second time with
patches that change nothing, and only the difference between the two results reaches an object.
"""

import re
import subprocess
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

import yaml

from helmspoke_agent.helm.plugin import documents
from helmspoke_agent.helm.plugin.manifest import map_at
from helmspoke_agent.helm.plugin.masks import Masks
from helmspoke_agent.helm.plugin.merge import carry_over, same
from helmspoke_helm.values.trees import Json
from helmspoke_helm.values.writing import write_values

Objects = Mapping[int, Json]
"""Objects by their position in the manifest."""

_POSITION = "helmspokePosition"
"""A field that goes through kustomize with each object, because a patch may rename the object."""
_LOCAL = "config.kubernetes.io/local-config"
_INTERNAL = "internal.config.kubernetes.io/"
_CLUSTER_SCOPED = re.compile(
    r"APIService|CSI(Driver|Node)|CertificateSigningRequest|ClusterRole(Binding)?|FlowSchema"
    r"|CustomResourceDefinition|(Ingress|Priority|Runtime|Storage)Class|Namespace|Node"
    r"|(Mutating|Validating)WebhookConfiguration|PersistentVolume|PodSecurityPolicy"
    r"|PriorityLevelConfiguration|VolumeAttachment"
)
"""The kinds whose namespace kustomize ignores."""


class KustomizeError(Exception):
    """kustomize refused a patch. The message may quote the patch, or an object's metadata."""


def kustomize(objects: Sequence[Json], steps: Sequence[Json], folder: Path) -> list[Json | None]:
    """Each object after all the steps, or None if a patch deleted it."""
    results: list[Json | None] = list(objects)
    if not steps:
        return results
    given = {n: _prepared(body, n) for n, body in enumerate(objects) if body.get("kind")}
    for batch, new in _batches(given):
        after = _build(batch, steps, folder)
        changed = {n: batch[n] for n in new if n in after and not same(batch[n], after[n])}
        before = _build(changed, _idle(steps), folder) if changed else {}
        for n in new:
            if n in changed:
                results[n] = carry_over(objects[n], before[n], after[n])
            elif n not in after:
                results[n] = None
    return results


def _prepared(body: Json, position: int) -> Json:
    """An object as kustomize can take it: with a name, and with no instruction to kustomize."""
    metadata = dict(map_at(body, "metadata"))
    metadata["name"] = metadata.get("name") or f"{metadata.get('generateName', '')}{position}"
    # A patch may add to the annotations of any object, so there is always one.
    metadata["annotations"] = {f"{_INTERNAL}helmspoke": "true"} | {
        key: "false" if key == _LOCAL else value
        for key, value in map_at(metadata, "annotations").items()
        if not key.startswith(_INTERNAL)
    }
    return body | {"metadata": metadata}


def _batches(objects: Objects) -> Iterator[tuple[Objects, list[int]]]:
    """The inputs for kustomize, each with the positions that no earlier one had.

    kustomize refuses two objects with one identity, such as a hook and a resource. Each batch has
    one object of every identity, so that every patch finds its target in it.
    """
    seen = Counter[tuple[str, ...]]()
    rounds: dict[int, dict[tuple[str, ...], int]] = {0: {}}
    for position, body in objects.items():
        identity = _identity(body)
        rounds.setdefault(seen[identity], {})[identity] = position
        seen[identity] += 1
    for chosen in rounds.values():
        yield {n: objects[n] for n in (rounds[0] | chosen).values()}, list(chosen.values())


def _identity(body: Json) -> tuple[str, ...]:
    kind, metadata = str(body.get("kind")), map_at(body, "metadata")
    namespace = "" if _CLUSTER_SCOPED.fullmatch(kind) else metadata.get("namespace") or "default"
    return str(body.get("apiVersion")), kind, str(namespace), str(metadata.get("name"))


def _idle(steps: Sequence[Json]) -> list[Json]:
    """Steps with patches of the same types and targets, and an image, which change nothing."""
    return [
        {
            "patches": [idle for patch in step.get("patches", ()) for idle in _idle_patches(patch)],
            "images": [{"name": "no/such/image"}] if step.get("images") else [],
        }
        for step in steps
    ]


def _idle_patches(patch: Json) -> Iterable[Json]:
    try:
        parts = [part for part in yaml.load_all(patch["patch"].strip(), yaml.CBaseLoader) if part]
    except yaml.YAMLError:  # JSON that is not YAML, such as an escaped emoji.
        parts = [[]]
    for part in parts:
        if isinstance(part, dict):
            # Unlike a patch without a target, one with a target may match nothing.
            metadata = map_at(part, "metadata")
            own = {"kind": part.get("kind", ""), "name": re.escape(metadata.get("name", ""))}
            idle: object = {"kind": "Any", "metadata": {"name": "any"}}
        else:
            own, idle = {}, [{"op": "copy", "from": "/kind", "path": "/kind"}]
        target = own if patch.get("target") is None else patch["target"]
        yield {"patch": write_values(idle).decode(), "target": target}


def _build(objects: Objects, steps: Sequence[Json], folder: Path) -> Objects:
    """Run kustomize once. Each step is a kustomization that builds on the one before it."""
    for number, step in enumerate(steps):
        (folder / str(number)).mkdir(exist_ok=True)
        kustomization = step | {"resources": [f"../{number - 1}" if number else "manifest.yaml"]}
        if number == len(steps) - 1:
            kustomization["sortOptions"] = {"order": "fifo"}
        (folder / str(number) / "kustomization.yaml").write_bytes(write_values(kustomization))
    masks = Masks(for_images=any(step.get("images") for step in steps))
    marked = documents.write(masks.hide(body) | {_POSITION: n} for n, body in objects.items())
    (folder / "0" / "manifest.yaml").write_bytes(marked)
    argv = ["kustomize", "build", str(folder / str(len(steps) - 1))]
    done = subprocess.run(argv, capture_output=True, check=False)
    if done.returncode:
        raise KustomizeError(_cause(done.stderr.decode(errors="replace")))
    positions = {_identity(body): n for n, body in objects.items()}
    results = {}
    for _, masked in documents.read(done.stdout):
        body = masks.reveal(masked)
        # A patch that replaces a whole object also removes the field.
        position = body.pop(_POSITION, positions.get(_identity(body)))
        if not isinstance(position, int) or position not in objects:
            raise KustomizeError("a patch replaces and renames a whole object: use two patches")
        results[position] = body
    return results


def _cause(error: str) -> str:
    """kustomize's error, without the part of an object that it prints, which may be secret."""
    cause, dump, _ = error.removeprefix("Error: ").partition(": node contents:")
    return f"{cause}: a field of a patch, or of its target, has the wrong type" if dump else cause
