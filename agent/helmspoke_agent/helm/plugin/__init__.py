"""The program that Helm runs as its post-renderer. `helm.postrender` prepares its folder.

It is a process of its own, so the limits on Helm's time and memory cover it. It starts for each
Helm command, so it must import little: nothing of the API's models.
"""

from typing import Any, NamedTuple

REQUEST = "request.json"
WITHHELD = "withheld.yaml"
ERROR = "error"


class Request(NamedTuple):
    """What the plugin is to do with one manifest."""

    kustomizations: list[dict[str, Any]]
    """The patches and images of each post-renderer."""
    common_metadata: dict[str, dict[str, str]]
    """The `labels` and `annotations` for every object."""
    withhold: bool
    """Whether the result goes to the file `WITHHELD`, and not to Helm."""
    helm_template: list[str]
    """The command that renders the chart with no post-renderer and no cluster. It may be empty."""
