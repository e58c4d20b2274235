"""The rules of leader election, with no I/O and no clock: each call is told the time.

They are the standard rules. The holder renews the Lease several times within its duration. A
standby takes over when it has seen the Lease unchanged for that duration, by its own clock.

Version 0.1 differs: its holder renews only while the annotation `helmspoke.io/asked-by` is set,
and otherwise just reads the Lease. To take its silence for death would make two leaders, so a
standby first sets that annotation, and counts from then. Such a holder writes no `acquireTime`.
"""

from datetime import datetime
from typing import NamedTuple

from helmspoke_core.api.base import Json
from helmspoke_core.api.kinds import LEASE, Key

_ASKED_BY = "helmspoke.io/asked-by"
_ADDRESSES = "helmspoke.io/holder-addresses"
"""`HOLDER ADDRESSES`. It names the holder, because an earlier version leaves it as it finds it."""
_SAFE_PART = 0.8
"""A holder stops leading after this part of the duration, and so before anyone may take over."""


class LeaseWrite(NamedTuple):
    """A Lease to store, on condition that nobody has changed it since it was observed."""

    body: Json
    claims: bool
    """True if it takes or renews the Lease. False if it only asks a holder to renew."""


class Candidate:
    """One process's part in an election: what it has seen of the Lease, and whether it leads."""

    def __init__(self, key: Key, identity: str, seconds: int, addresses: str = "") -> None:
        self._identity = identity
        self._addresses = f"{identity} {addresses}" if addresses else None
        self._seconds = seconds
        self._absent = LEASE.body(key, spec={})
        self._lease: Json | None = None
        self._spec: Json = {}
        self._changed_at = 0.0
        self._leads_until = 0.0

    @property
    def has_rival(self) -> bool:
        """Whether the Lease names another process as its holder."""
        return self._spec.get("holderIdentity", "") not in ("", self._identity)

    def rivals_addresses(self, now: float) -> str:
        """Where another process that holds the Lease can be reached.

        Empty if it doesn't say, or if no renewal has been seen for as long as the Lease lasts.
        """
        holder, _, addresses = _annotation(self._lease, _ADDRESSES).rpartition(" ")
        is_current = self.has_rival and not self._has_expired(now)
        return addresses if is_current and holder == self._spec["holderIdentity"] else ""

    def _has_expired(self, now: float) -> bool:
        seconds: float = self._spec.get("leaseDurationSeconds", self._seconds)
        return now >= self._changed_at + seconds

    def leads(self, now: float) -> bool:
        return now < self._leads_until

    def observe(self, lease: Json | None, now: float) -> None:
        """Note the stored Lease. A deleted one still counts, as its holder doesn't know yet."""
        if _state(lease) != _state(self._lease):
            self._changed_at = now
        self._lease = lease
        if lease:
            self._spec = lease["spec"]

    def next_write(self, now: float, date: datetime) -> LeaseWrite | None:
        """What to store in answer to the last observation. None: wait. `date` is in UTC."""
        if self.has_rival:
            asked = _annotation(self._lease, _ASKED_BY)
            if self._lease and "acquireTime" not in self._spec and not asked:
                return LeaseWrite(_annotated(self._lease, _ASKED_BY, self._identity), claims=False)
            if not self._has_expired(now):
                return None
        lease = self._lease or self._absent
        time = date.strftime("%Y-%m-%dT%H:%M:%S.%fZ")
        spec: Json = {"acquireTime": time, "leaseTransitions": 0} | self._spec
        if self._spec and self._spec.get("holderIdentity") != self._identity:
            spec |= {"acquireTime": time, "leaseTransitions": spec["leaseTransitions"] + 1}
            lease = _annotated(lease, _ASKED_BY, None)
        if self._addresses:
            lease = _annotated(lease, _ADDRESSES, self._addresses)
        spec |= {
            "holderIdentity": self._identity,
            "leaseDurationSeconds": self._seconds,
            "renewTime": time,
        }
        return LeaseWrite(lease | {"spec": spec}, claims=True)

    def claimed(self, started: float) -> None:
        """Note that a claim was stored. `started` is a time before the request was sent."""
        self._leads_until = started + self._seconds * _SAFE_PART

    def seconds_left(self, now: float) -> float:
        """How much longer this process may lead without a renewal."""
        return self._leads_until - now

    def step_down(self) -> None:
        self._leads_until = 0

    def released(self) -> Json | None:
        """The Lease with no holder, for a standby to take at once. None if it isn't ours."""
        if self._lease is None or self._spec.get("holderIdentity") != self._identity:
            return None
        return self._lease | {"spec": {"leaseTransitions": self._spec.get("leaseTransitions", 0)}}


def _state(lease: Json | None) -> object:
    return lease and (lease["spec"], _annotation(lease, _ASKED_BY))


def _annotation(lease: Json | None, name: str) -> str:
    return str(lease["metadata"].get("annotations", {}).get(name, "")) if lease else ""


def _annotated(lease: Json, name: str, text: str | None) -> Json:
    annotations = lease["metadata"].get("annotations", {}) | {name: text}
    present = {key: value for key, value in annotations.items() if value is not None}
    return lease | {"metadata": lease["metadata"] | {"annotations": present}}
