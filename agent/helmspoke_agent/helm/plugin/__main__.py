"""Reads Helm's manifest from stdin, and writes it post-rendered. The argument is the folder."""

import json
import sys
from pathlib import Path

from helmspoke_agent.helm.plugin import ERROR, REQUEST, WITHHELD, Request
from helmspoke_agent.helm.plugin.kustomize import KustomizeError, kustomize
from helmspoke_agent.helm.plugin.manifest import Manifest, with_metadata
from helmspoke_agent.helm.plugin.restore import restored
from helmspoke_helm.values.documents import MalformedValues


def post_render(text: bytes, request: Request, folder: Path) -> bytes:
    manifest = Manifest(text)
    objects = kustomize(restored(manifest, request.helm_template), request.kustomizations, folder)
    return manifest.write(
        [each and with_metadata(each, request.common_metadata) for each in objects]
    )


def main(folder: Path) -> int:
    request = Request(*json.loads((folder / REQUEST).read_bytes()))
    try:
        result = post_render(sys.stdin.buffer.read(), request, folder)
    except KustomizeError as error:
        problem = f"kustomize can't apply postRenderers: {error}"
    except MalformedValues as error:
        problem = f"post-rendering can't read one of the chart's documents: {error.problem}"
    except MemoryError:
        problem = "post-rendering ran out of memory: raise the agent's --max-helm-memory"
    else:
        if request.withhold:
            (folder / WITHHELD).write_bytes(result)
        # Helm refuses empty output, even for a chart that renders nothing.
        sys.stdout.buffer.write((b"" if request.withhold else result) + b"---\n")
        return 0
    (folder / ERROR).write_text(problem, "utf-8")
    return 1


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
