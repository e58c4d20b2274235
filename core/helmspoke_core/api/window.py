"""A maintenance window, and the rules that refuse a bad one at admission."""

from typing import Annotated, ClassVar

from pydantic import Field

from helmspoke_core.api.base import LongDuration, Model, Rule

SCHEDULE_HELP = (
    "schedule needs five cron fields, for the minute, hour, day, month and weekday, "
    'such as "0 2 * * Tue,Wed"'
)
TIME_ZONE_HELP = "timeZone must be a name from the IANA database, such as Europe/Berlin or UTC"
DURATION_HELP = "duration must be between 1s and 366d, such as 3h or 2d"


def _list_of(value: str, other: str = "") -> str:
    """A regular expression for one field of a schedule. `other` is a further form of an item."""
    item = f"(([*]|({value})(-({value}))?)(/[1-9][0-9]?)?{other})"
    return f"{item}(,{item})*"


_WEEKDAY = "[0-7]|sun|mon|tue|wed|thu|fri|sat"
_FIELDS = (
    _list_of("[0-5]?[0-9]"),
    _list_of("[01]?[0-9]|2[0-3]"),
    _list_of("0?[1-9]|[12][0-9]|3[01]", "|lw?"),
    _list_of(
        "0?[1-9]|1[0-2]|jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec",
    ),
    _list_of(_WEEKDAY, f"|({_WEEKDAY})#[1-5]|[0-7]l"),
)


class Window(Model):
    """A time that recurs, in which clusters may begin to change."""

    schedule: Annotated[str, Field(max_length=100)]
    """When it opens, as five cron fields: minute, hour, day, month and weekday."""
    duration: LongDuration
    """How long it stays open, in elapsed time."""
    time_zone: Annotated[str, Field(max_length=64)] = "UTC"
    """The IANA zone of `schedule`, such as `Europe/Berlin`."""

    rules: ClassVar[tuple[Rule, ...]] = (
        Rule(f"self.schedule.matches('(?i)^ *{' +'.join(_FIELDS)} *$')", SCHEDULE_HELP),
        Rule("self.duration.matches('[1-9]')", DURATION_HELP),
        Rule(
            "!has(self.timeZone) || (self.timeZone.matches('^[A-Z]') && self.timeZone != 'Local' "
            "&& timestamp('2030-01-01T00:00:00Z').getHours(self.timeZone) >= 0)",
            TIME_ZONE_HELP,
        ),
    )
