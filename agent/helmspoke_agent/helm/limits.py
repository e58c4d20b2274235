"""Limits on the time and memory that Helm may use for a chart."""

from dataclasses import dataclass
from datetime import timedelta

from helmspoke_agent.sources.limits import MIB
from helmspoke_core.faults import UserError
from helmspoke_helm.storage import DEFAULT_MAX_SIZE

_MIN_MEMORY = 128 * MIB


@dataclass(frozen=True, slots=True)
class HelmLimits:
    """The limits on each Helm process. Each field is an agent flag of the same name."""

    max_render_time: timedelta = timedelta(minutes=2)
    """How long Helm may render a chart. A shorter timeout of the release lowers it, to 10s."""
    max_apply_time: timedelta = timedelta(minutes=15)
    """How long Helm may apply or delete objects, from one of its waits to the next."""
    max_helm_memory: int = 768 * MIB
    """Bytes of memory for one Helm process, with its post-renderer."""
    max_record_size: int = DEFAULT_MAX_SIZE
    """Bytes in Helm's record of one revision, once it is decompressed."""

    @property
    def usual_memory(self) -> int:
        """The bytes that each process may always use, and that must be free for it to start.

        The default, 256 MiB, has room for a chart like kube-prometheus-stack, which takes 210 MiB.
        """
        return self.max_helm_memory // 3

    def check(self) -> None:
        if min(self.max_render_time, self.max_apply_time) < timedelta(seconds=1):
            raise UserError("--max-render-time and --max-apply-time must be at least 1s")
        if self.max_helm_memory < _MIN_MEMORY or self.max_record_size < MIB:
            raise UserError(
                f"--max-helm-memory must be at least {_MIN_MEMORY}, and --max-record-size at "
                f"least {MIB}: both are in bytes"
            )
