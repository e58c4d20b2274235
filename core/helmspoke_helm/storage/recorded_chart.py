"""The chart in a Helm record. It is most of a large record, and is rarely read."""

import hashlib
import json
from dataclasses import dataclass, field

from helmspoke_core.api.base import Json
from helmspoke_core.digests import canonical
from helmspoke_core.unpacking import unpack_json


@dataclass(frozen=True, slots=True)
class PackedChart:
    """A chart that is left in the gzipped record that it came from."""

    record: bytes = field(repr=False)
    """It has been unpacked within the limit, and validated."""
    digest: bytes = field(repr=False)
    """The `content_digest` of the chart."""

    def unpack(self) -> Json:
        return dict(json.loads(unpack_json(self.record, None))["chart"])


def content_digest(chart: Json) -> bytes:
    """Equal for two charts with the same templates, files and default values, in any order."""
    digest = hashlib.sha256(canonical(chart.get("values") or {}))
    for part in ("templates", "files"):
        files = {file["name"]: file["data"] for file in chart.get(part) or ()}
        for name, data in sorted(files.items()):
            content = (data or "").encode(errors="surrogatepass")
            digest.update(canonical([part, name, data and len(content)]))
            digest.update(content)
    return digest.digest()
