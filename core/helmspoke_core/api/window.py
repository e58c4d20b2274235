"""A maintenance window, and the rules that refuse a bad one at admission."""

from typing import Annotated, ClassVar

from pydantic import Field

from helmspoke_core.api.base import Duration, Model, Rule

SCHEDULE_HELP = (
    "schedule needs five cron fields, for the minute, hour, day, month and weekday, "
    'such as "0 2 * * Tue,Wed"'
)
TIME_ZONE_HELP = "timeZone must be a name from the IANA database, such as Europe/Berlin or UTC"
DURATION_HELP = "duration must be between 1s and 366d, such as 3h or 2d"


_STEP = "(/0*[1-9][0-9]*)?"


def _list_of(value: str, other: str = "") -> str:
    """A regular expression for one field of a schedule. `other` is a further form of an item."""
    item = f"(([*]|({value})(-({value}))?){_STEP}{other})"
    return f"{item}(,{item})*"


_WEEKDAY = "0*[0-7]|sun|mon|tue|wed|thu|fri|sat"
_FIELDS = (
    _list_of("0*[1-5]?[0-9]"),
    _list_of("0*(1?[0-9]|2[0-3])"),
    _list_of("0*([1-9]|[12][0-9]|3[01])", f"|lw?{_STEP}"),
    _list_of("0*([1-9]|1[0-2])|jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"),
    _list_of(_WEEKDAY, f"|({_WEEKDAY})#0*[1-5]|0*[0-7]l"),
)
_SPACE = "[[:space:]]"
_SCHEDULE = f"(?i)^{_SPACE}*{f'{_SPACE}+'.join(_FIELDS)}{_SPACE}*$"

# CEL's durations have no days. So one term reads them as hours, and the other as next to nothing.
_SECONDS = (
    "24 * duration(self.duration.replace('d', 'h')).getSeconds() "
    "- 23 * duration(self.duration.replace('d', 'ns')).getSeconds()"
)
# CEL also takes an offset, the server's own zone, and a path that is not clean. The hub doesn't.
_ZONE = "^[A-Z][-+_A-Za-z0-9]*(/[-+_A-Za-z0-9]+)*$"


class Window(Model):
    """A time that recurs, in which clusters may begin to change."""

    schedule: Annotated[str, Field(max_length=100)]
    """When it opens, as five cron fields: minute, hour, day, month and weekday."""
    duration: Duration
    """How long it stays open, in elapsed time."""
    time_zone: Annotated[str, Field(max_length=64)] = "UTC"
    """The IANA zone of `schedule`, such as `Europe/Berlin`."""

    rules: ClassVar[tuple[Rule, ...]] = (
        Rule(f"self.schedule.matches('{_SCHEDULE}')", SCHEDULE_HELP),
        Rule(f"[{_SECONDS}].all(s, s >= 1 && s <= {366 * 86400})", DURATION_HELP),
        Rule(
            f"!has(self.timeZone) || (self.timeZone.matches('{_ZONE}') "
            "&& self.timeZone != 'Local' "
            "&& timestamp('2030-01-01T00:00:00Z').getHours(self.timeZone) >= 0)",
            TIME_ZONE_HELP,
        ),
    )
