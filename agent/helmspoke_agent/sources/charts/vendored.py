"""Compares a chart's `dependencies` with the subcharts in its `charts/`. All of it blocks.

Helm checks only that the top chart has a subchart of each name. It silently leaves out a missing
dependency of a subchart, and an alias for which no subchart has the right version.
"""

from pathlib import Path

from helmspoke_agent.sources.charts.metadata import ChartDependency, ChartMetadata, read_metadata
from helmspoke_agent.sources.disk.artifact import Artifact
from helmspoke_agent.sources.errors import invalid, printable
from helmspoke_agent.sources.threads import raise_if_cancelled
from helmspoke_core.faults import Fault


def missing(built: Artifact, under: str) -> list[ChartDependency]:
    """The dependencies of the chart at `under` that must be fetched."""
    folder = built.root / under
    needed = dict.fromkeys(read_metadata(built, folder).dependencies)
    present = _subcharts(built, folder)
    unmet = [each for each in needed if not any(_meets(chart, each) for chart in present)]
    spare = {c.name: c for c in present if not any(_meets(c, each) for each in needed)}
    # Helm renders a spare subchart under its own name, so it stands in for such a dependency.
    stand_ins = {each.name for each in unmet if each.name in spare and not each.alias}
    for each in unmet:
        if each.name in spare and each.name not in stand_ins:
            raise invalid(
                f"the alias {printable(each.alias)} asks for "
                f"{printable(f'{each.name} {each.version}')}, but charts/ has version "
                f"{printable(spare[each.name].version)}: run helm dependency update, and commit "
                "the result"
            )
    return [each for each in unmet if each.alias or each.name not in stand_ins]


def libraries_above(built: Artifact, under: str) -> set[str]:
    """The library charts of the charts above `under`. All charts share their templates."""
    parents = Path(under).parents[1::2]
    return {
        c.name for each in parents for c in _subcharts(built, built.root / each) if c.is_library
    }


def _subcharts(built: Artifact, folder: Path) -> list[ChartMetadata]:
    return [read_metadata(built, file.parent) for file in folder.glob("charts/*/Chart.yaml")]


def _meets(chart: ChartMetadata, wanted: ChartDependency) -> bool:
    """With no range, or an invalid one, the name is enough: no version could be fetched for it."""
    raise_if_cancelled()
    if chart.name != wanted.name:
        return False
    try:
        return not wanted.version or wanted.highest_of([chart.version]) is not None
    except Fault:
        return True
