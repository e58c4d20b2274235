"""What a check finds, and how it is printed."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from helmspoke_cli.output import Line, Span
from helmspoke_cli.spec_files import Document
from helmspoke_core.admission.problem import field_name
from helmspoke_core.api.base import Json

Severity = Literal["error", "warning"]


@dataclass(frozen=True, slots=True)
class Finding:
    """One mistake, and where it is. Its text comes from files: print it with `as_line`."""

    file: str
    line: int
    """0 if it concerns the whole file."""
    severity: Severity
    message: str
    """The cause and the remedy."""
    object: str = ""
    """Such as `HelmRelease apps/web`. Empty if no object could be read."""
    field: str = ""
    """Such as `spec.dependsOn[0].name`."""

    def as_line(self) -> Line:
        """For `print_lines`: `file:line: error: object: field: cause. remedy`."""
        place = f"{self.file}:{self.line}" if self.line else self.file
        severity = Span(self.severity, "red" if self.severity == "error" else "yellow")
        text = ": ".join(filter(None, [self.object, self.field, self.message]))
        return [Span(place, "bold"), ": ", severity, f": {text}"]

    def as_json(self) -> Json:
        names = ("file", "line", "severity", "object", "field", "message")
        return {name: getattr(self, name) for name in names}


def finding_at(
    document: Document, path: Sequence[str | int], message: str, severity: Severity = "error"
) -> Finding:
    """A finding about one field of an object."""
    line = document.line_of(path)
    return Finding(document.file, line, severity, message, _title(document.body), field_name(path))


def _title(body: Json) -> str:
    """The object's kind and name as they are written, even if they are not valid."""
    metadata = body["metadata"] if isinstance(body.get("metadata"), dict) else {}
    parts = (metadata.get("namespace"), metadata.get("name"))
    name = "/".join(part[:253] for part in parts if part and isinstance(part, str))
    return f"{body['kind'][:63]} {name}".rstrip()
