"""The set that the screen is about, with its waves and its status parsed once."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Self

from helmspoke_core.api.base import seconds
from helmspoke_core.api.release_set import (
    LAST_WAVE,
    ClusterSelector,
    LabelRequirement,
    Rollout,
    SetStatus,
    Wave,
)
from helmspoke_core.api.set_history import HistoryEntry
from helmspoke_core.fleet.objects import HubObject

_REST = Wave(name=LAST_WAVE, cluster_selector=ClusterSelector())


@dataclass(frozen=True, slots=True)
class Subject:
    """A set. After an edit, its status describes the earlier spec until the hub has looked."""

    item: HubObject
    selector: ClusterSelector
    rollout: Rollout
    status: SetStatus

    @classmethod
    def of(cls, item: HubObject) -> Self:
        """Raises `ValidationError` if a newer hub has given a known field a new form."""
        return cls(
            item,
            ClusterSelector.model_validate(item.spec.get("clusterSelector", {}), extra="ignore"),
            Rollout.model_validate(item.spec.get("rollout", {}), extra="ignore"),
            SetStatus.model_validate(item.status),
        )

    @property
    def waves(self) -> tuple[Wave, ...]:
        """All of them, with `rest`."""
        return (*self.rollout.waves, _REST)

    @property
    def newest(self) -> HistoryEntry | None:
        """The entry of the rollout or the rollback that the waves are about."""
        head = (self.status.history or ())[:1]
        return next((entry for entry in head if entry.is_named(self.status.revision)), None)

    @property
    def goes_back(self) -> bool:
        """Whether the waves are those of a rollback. One that is refused only holds the set."""
        return bool(self.status.rollback and self.status.rollback.to == self.status.revision)

    @property
    def soak_end(self) -> datetime | None:
        """When the soak that is under way ends, unless no calendar reaches that far."""
        wave = next((each for each in self.waves if each.name == self.status.wave), None)
        if not (wave and (since := self.status.soaking_since)):
            return None
        try:
            return datetime.fromisoformat(since) + timedelta(seconds=seconds(wave.soak))
        except OverflowError:
            return None


def terms_of(selector: ClusterSelector) -> str:
    """A selector as `kubectl -l` takes it. It is empty if it picks every cluster."""
    equal = (f"{key}={value}" for key, value in selector.match_labels.items())
    return ", ".join([*equal, *map(_term, selector.match_expressions)])


def _term(each: LabelRequirement) -> str:
    if each.values:
        return f"{each.key} {each.operator.lower()} ({', '.join(each.values)})"
    return each.key if each.operator == "Exists" else f"!{each.key}"
