"""Runs Helm on a copy of the chart that has no templates, and with no cluster.

Helm alone knows which subcharts are enabled, and so which CRDs and schemas count.
"""

import asyncio
import shutil
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from helmspoke_agent.helm.program import NO_STORAGE, Command
from helmspoke_agent.lifecycle.context import InputsContext
from helmspoke_agent.lifecycle.run_helm import HelmError, delay_reporter, run_for_output
from helmspoke_core.api.base import seconds


async def render_without_templates(
    context: InputsContext, flags: Sequence[str], replaced: Mapping[Path, bytes] | None = None
) -> str | HelmError:
    """What `helm template` prints. `replaced` gives other content for some of the chart's files."""
    target, values = context.target, context.inputs.values
    with tempfile.TemporaryDirectory(dir=target.cluster.helm.home) as scratch:
        copy = Path(scratch, "chart")
        await asyncio.to_thread(_copy, context.inputs.chart.path, copy, replaced or {})
        version = await target.cluster.discovery.version()
        argv = ["template", str(copy), *flags, f"--kube-version={version}"]
        argv += ["--values=-", *values.flags]
        timeout = seconds(context.spec.timeout)
        command = Command(argv, target.account, timeout, values.file, NO_STORAGE)
        command = replace(command, on_delay=delay_reporter(context, "Reading the chart"))
        output = await run_for_output(target, command, context.cancellation)
    return output if isinstance(output, HelmError) else output.decode(errors="replace")


def _copy(chart: Path, copy: Path, replaced: Mapping[Path, bytes]) -> None:
    def templates(folder: str, names: list[str]) -> list[str]:
        return ["templates"] if "Chart.yaml" in names and Path(folder).name != "charts" else []

    shutil.copytree(chart, copy, ignore=templates)
    for path, content in replaced.items():
        if (copy / path).exists():
            (copy / path).write_bytes(content)
