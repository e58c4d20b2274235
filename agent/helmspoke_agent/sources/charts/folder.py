"""Writes a chart as a plain folder with just what Helm would load. Everything here blocks.

Links are replaced by what they lead to, and packed subcharts are unpacked. So Helm meets nothing
that our limits haven't, and the digest doesn't depend on when or how a subchart was packed.
"""

import codecs
import hashlib
import os
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from helmspoke_agent.sources.charts.helmignore import HelmIgnore
from helmspoke_agent.sources.charts.metadata import parse
from helmspoke_agent.sources.disk import archives
from helmspoke_agent.sources.disk.artifact import Artifact, ArtifactWriter, shown
from helmspoke_agent.sources.errors import about, invalid, some, unavailable
from helmspoke_core.faults import Fault, Missing
from helmspoke_helm.values import ValuesLimits, compose, merge

_IGNORE = ".helmignore"


@dataclass(frozen=True, slots=True)
class ChartSource:
    """A chart's folder within an artifact."""

    artifact: Artifact
    folder: Path
    packaged: bool
    """It came from `helm package`: it has its dependencies, and `.helmignore` has been applied."""


@dataclass(frozen=True, slots=True)
class ValuesFiles:
    paths: Sequence[str]
    ignore_missing: bool
    limits: ValuesLimits


class ChartWriter:
    def __init__(self, writer: ArtifactWriter, scratch: Path) -> None:
        self._writer = writer
        self._scratch = scratch
        self._limits = writer.limits
        # Reading has its own count, so that the limits mean the same for what is written.
        self._reading = ArtifactWriter(scratch, writer.limits)

    def find(self, artifact: Artifact, place: Path, packaged: bool) -> ChartSource:
        """The chart at a place, which is its folder or its archive."""
        if not place.is_dir():
            artifact = Artifact(Path(tempfile.mkdtemp(dir=self._scratch)), self._limits)
            archives.unpack(place, self._reading.beside(artifact.root))
            return self.find_only(artifact, packaged=True)
        if artifact.read_if_present("Chart.yaml", place) is None:
            where = "/".join(place.relative_to(artifact.root).parts)
            raise unavailable(f"{shown(where)} has no Chart.yaml; {_charts_in(artifact)}")
        return ChartSource(artifact, place, packaged)

    def find_only(self, artifact: Artifact, packaged: bool) -> ChartSource:
        """The chart that is a whole artifact: at its top, or in one folder or archive there."""
        children = list(artifact.root.iterdir())
        charts = [folder for folder in (artifact.root, *children) if _has_chart(folder)]
        if len(charts) == 1:
            return self.find(artifact, charts[0], packaged)
        if len(children) == 1 and children[0].suffix == ".tgz" and not packaged:
            return self.find(artifact, artifact.locate(children[0].name), packaged)
        return self.find(artifact, artifact.root, packaged)

    def add(self, chart: ChartSource, under: str, level: int) -> None:
        """Copy a chart to `under`, which is empty or ends in a slash."""
        self._limits.check("max_artifact_nesting", level, "the nesting of subcharts")
        rules = None if chart.packaged else chart.artifact.read_if_present(_IGNORE, chart.folder)
        # Helm applies its one built-in rule to any folder that it is given, and so to ours.
        ignore = HelmIgnore(rules or b"") if not (chart.packaged and level) else None
        if ignore and ignore.ignores("Chart.yaml", is_folder=False):
            raise invalid(
                ".helmignore leaves out Chart.yaml: in Helm, a rule that starts with ! leaves "
                "out all that it doesn't match"
            )
        for path, file in self._walk(chart.artifact, chart.folder, "", ignore, ()):
            if path.endswith(".tgz") and _is_subchart(path):
                with about(shown(path)):
                    subchart = self.find(chart.artifact, file, packaged=True)
                    self.add(subchart, self.free_name(under + path[: -len(".tgz")]), level + 1)
            else:
                self._writer.add_copy(under + path, file)

    def free_name(self, path: str) -> str:
        """A folder for a subchart. Helm pays no heed to its name."""
        while (self._writer.root / path).exists():
            path += "+"
        return f"{path}/"

    def replace_values(self, artifact: Artifact, start: Path, files: ValuesFiles) -> None:
        """As in Flux, the files are merged in order, and take the place of `values.yaml`."""
        values: dict[str, Any] | None = None
        for path in files.paths:
            try:
                content = artifact.read(path, start)
            except Missing as missing:
                if files.ignore_missing:
                    continue
                raise invalid(f"valuesFiles: {missing.message}") from None
            values = merge(values or {}, parse(content, shown(path), files.limits))
        if values is not None:
            merged = compose([values], []).file
            self._writer.add_file("values.yaml", len(merged), [merged])

    def finish(self) -> str:
        """The chart's digest."""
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
            raise invalid(f"{shown(under)} is a link to a folder that holds it")
        self._limits.check("max_artifact_depth", len(above), f"the depth of {shown(under)}")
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
    """Whether Helm, applying `.helmignore` again, would miss something that we put there."""
    try:
        ignore = HelmIgnore(chart.read(_IGNORE))
    except Fault:
        return True
    return any(ignore.ignores(path, place.is_dir()) for path, place in places.items())


def _charts_in(artifact: Artifact) -> str:
    found = (file.parent.relative_to(artifact.root) for file in artifact.root.rglob("Chart.yaml"))
    return f"charts in the artifact: {some(sorted(map(str, found)))}"
