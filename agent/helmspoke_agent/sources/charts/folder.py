"""Writes a chart as a plain folder with only the files that Helm would load. All of it blocks.

Links are replaced by their targets, and packed subcharts are unpacked. So everything that Helm
reads has been counted against the agent's limits, and the chart's digest doesn't depend on when or
how a subchart was packed.
"""

import codecs
import hashlib
import os
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from helmspoke_agent.sources.charts.helmignore import HelmIgnore
from helmspoke_agent.sources.charts.metadata import parse_yaml
from helmspoke_agent.sources.disk import archives
from helmspoke_agent.sources.disk.artifact import Artifact, ArtifactWriter, display_path
from helmspoke_agent.sources.errors import invalid, prefix_faults, short_list, unavailable
from helmspoke_core.faults import Fault, Missing
from helmspoke_helm.values import ValuesLimits, compose, merge

_IGNORE = ".helmignore"


@dataclass(frozen=True, slots=True)
class ChartSource:
    """A chart's folder within an artifact."""

    artifact: Artifact
    folder: Path
    packaged: bool
    """Whether `helm package` made it.

    If so, it has its dependencies, and ignored files are gone.
    """


@dataclass(frozen=True, slots=True)
class ValuesFiles:
    """A release's `valuesFiles` option: files of the source that replace the chart's defaults."""

    paths: Sequence[str]
    ignore_missing: bool
    limits: ValuesLimits


class ChartWriter:
    """Finds charts in artifacts, and copies them into the folder of the chart being built."""

    def __init__(self, writer: ArtifactWriter, scratch: Path) -> None:
        self._writer = writer
        self._scratch = scratch
        self._limits = writer.limits
        # What is read is counted separately, so that it does not use up the limits on what is
        # written.
        self._reading = ArtifactWriter(scratch, writer.limits)

    def find(self, artifact: Artifact, place: Path, packaged: bool) -> ChartSource:
        """The chart at `place`, which is the chart's folder or its archive."""
        if not place.is_dir():
            artifact = Artifact(Path(tempfile.mkdtemp(dir=self._scratch)), self._limits)
            archives.unpack_chart(place, self._reading.with_root(artifact.root))
            return self.find_only(artifact, packaged=True)
        if artifact.read_if_present("Chart.yaml", place) is None:
            where = "/".join(place.relative_to(artifact.root).parts)
            raise unavailable(f"{display_path(where)} has no Chart.yaml; {_charts_in(artifact)}")
        return ChartSource(artifact, place, packaged)

    def find_only(self, artifact: Artifact, packaged: bool) -> ChartSource:
        """The only chart in an artifact: at the top, or in one folder or archive at the top."""
        children = list(artifact.root.iterdir())
        charts = [folder for folder in (artifact.root, *children) if _has_chart(folder)]
        if len(charts) == 1:
            return self.find(artifact, charts[0], packaged)
        if len(children) == 1 and children[0].suffix == ".tgz" and not packaged:
            return self.find(artifact, artifact.locate(children[0].name), packaged)
        return self.find(artifact, artifact.root, packaged)

    def add(self, chart: ChartSource, under: str, level: int) -> dict[str, ChartSource]:
        """Copy a chart to `under`, which is empty or ends in a slash.

        Returns its subcharts by their new folders, with those of its unpacked subcharts.
        """
        self._limits.check("max_artifact_nesting", level, "the nesting of subcharts")
        rules = None if chart.packaged else chart.artifact.read_if_present(_IGNORE, chart.folder)
        # Helm applies its built-in ignore rule to any folder that it is given. So apply that rule
        # to the top chart here too, even if it was packaged.
        ignore = HelmIgnore(rules or b"") if not (chart.packaged and level) else None
        if ignore and ignore.ignores("Chart.yaml", is_folder=False):
            raise invalid(
                ".helmignore leaves out Chart.yaml: in Helm, a rule that starts with ! leaves "
                "out all that it doesn't match"
            )
        subcharts = {}
        for path, file in self._walk(chart.artifact, chart.folder, "", ignore, ()):
            folder, _, name = path.rpartition("/")
            if path.endswith(".tgz") and _is_subchart(path):
                with prefix_faults(display_path(path)):
                    packed = self.free_name(under + path.removesuffix(".tgz"))
                    subcharts[packed] = self.find(chart.artifact, file, packaged=True)
                    self.add(subcharts[packed], packed, level + 1)
            else:
                self._writer.add_copy(under + path, file)
            if name == "Chart.yaml" and _is_subchart(folder):
                place = chart.artifact.locate(folder, chart.folder)
                subcharts[f"{under}{folder}/"] = replace(chart, folder=place)
        return subcharts

    def free_name(self, path: str) -> str:
        """An unused folder name for a subchart. Helm ignores the name of that folder."""
        while (self._writer.root / path).exists():
            path += "+"
        return f"{path}/"

    def replace_values(self, artifact: Artifact, start: Path, files: ValuesFiles) -> None:
        """Merge the `valuesFiles` in order, and replace `values.yaml` with them, as Flux does."""
        values: dict[str, Any] | None = None
        for path in files.paths:
            try:
                content = artifact.read(path, start)
            except Missing as missing:
                if files.ignore_missing:
                    continue
                raise invalid(f"valuesFiles: {missing.message}") from None
            values = merge(values or {}, parse_yaml(content, display_path(path), files.limits))
        if values is not None:
            merged = compose([values], []).file
            self._writer.add_file("values.yaml", len(merged), [merged])

    def finish(self) -> str:
        """Return the chart's digest. First delete `.helmignore` if it would hide a copied file."""
        root = self._writer.root
        places = {place.relative_to(root).as_posix(): place for place in root.rglob("*")}
        if (root / _IGNORE).is_file() and _would_hide(Artifact(root, self._limits), places):
            places.pop(_IGNORE).unlink()
        digest = hashlib.sha256()
        for path, place in sorted(places.items()):
            if place.is_file():
                with place.open("rb") as file:
                    if file.read(len(codecs.BOM_UTF8)) != codecs.BOM_UTF8:  # Helm drops it.
                        file.seek(0)
                    content = hashlib.file_digest(file, "sha256").digest()
                digest.update(os.fsencode(path) + b"\0" + content)
        return f"sha256:{digest.hexdigest()}"

    def _walk(
        self,
        artifact: Artifact,
        folder: Path,
        under: str,
        ignore: HelmIgnore | None,
        above: tuple[Path, ...],
    ) -> Iterator[tuple[str, Path]]:
        if folder in above:
            raise invalid(f"{display_path(under)} is a link to a folder that holds it")
        self._limits.check("max_artifact_depth", len(above), f"the depth of {display_path(under)}")
        for child in sorted(folder.iterdir()):
            path = under + child.name
            self._reading.count()
            if _is_subchart(path) and child.name[0] in "._" and child.suffix != ".prov":
                continue
            if ignore and ignore.ignores(path, True) and ignore.ignores(path, False):
                continue
            place = artifact.locate(str(child.relative_to(artifact.root)))
            if ignore and ignore.ignores(path, place.is_dir()):
                continue
            if place.is_dir():
                yield from self._walk(artifact, place, f"{path}/", ignore, (*above, folder))
            else:
                yield path, place


def _has_chart(folder: Path) -> bool:
    return os.path.lexists(folder / "Chart.yaml")


def _is_subchart(path: str) -> bool:
    """Whether a path is `charts/a`, `charts/a/charts/b`, and so on."""
    parts = path.split("/")
    return len(parts) % 2 == 0 and set(parts[::2]) == {"charts"}


def _would_hide(chart: Artifact, places: dict[str, Path]) -> bool:
    """Whether Helm, which applies `.helmignore` again, would skip one of the copied files."""
    try:
        ignore = HelmIgnore(chart.read(_IGNORE))
    except Fault:
        return True
    return any(ignore.ignores(path, place.is_dir()) for path, place in places.items())


def _charts_in(artifact: Artifact) -> str:
    found = (file.parent.relative_to(artifact.root) for file in artifact.root.rglob("Chart.yaml"))
    return f"charts in the artifact: {short_list(sorted(map(str, found)))}"
