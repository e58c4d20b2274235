"""A test's handles on the sources and charts that it has published."""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Source:
    """A source object on the hub, with a function that publishes to its repository."""

    kind: str
    name: str
    url: str
    push: Callable
    """Publish files, and return the commit or digest. Git keeps the other files; OCI doesn't.

    Takes `tag=`, and for Git `branch=`.
    """

    @property
    def ref(self):
        """An entry of `valuesRef`, or a `sourceRef`. Add to it with `ref | {"path": ...}`."""
        return {"kind": self.kind, "name": self.name}


@dataclass(frozen=True)
class Chart:
    """A published chart, with its source."""

    source: Source
    name: str
    """The chart's name in a Helm repository, or its path in Git."""
    publish: Callable
    """Publish other files, or another version, to the same place."""

    def spec(self, **more):
        """The part of a release's spec that names the chart. `more` adds fields, like `version`."""
        if self.source.kind == "OCIRepository":
            return {"chartRef": self.source.ref}
        return {"chart": {"spec": {"chart": self.name, "sourceRef": self.source.ref, **more}}}
