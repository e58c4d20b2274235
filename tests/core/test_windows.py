"""When maintenance windows are open, across midnight and changes of the clocks."""

import random
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from helmspoke_core.api.window import Window
from helmspoke_core.faults import Fault
from helmspoke_core.windows import state_of

BERLIN = "Europe/Berlin"


def window(schedule, duration="1h", zone="UTC"):
    return Window.model_construct(schedule=schedule, duration=duration, time_zone=zone)


def at(text):
    return datetime.fromisoformat(f"{text}Z").timestamp()


TUESDAY_NIGHT = window("0 23 * * Tue", "3h", BERLIN)
HALF_PAST_TWO = window("30 2 * * *", "1h", BERLIN)
FROM_ONE = window("0 1 * * *", "3h", BERLIN)


# Berlin's clocks skip from 2:00 to 3:00 on 2030-03-31, and repeat that hour on 2030-10-27.
@pytest.mark.parametrize(
    ("which", "now", "is_open", "until"),
    [
        (TUESDAY_NIGHT, "2030-01-01T21:59:59", False, "2030-01-01T22:00"),
        (TUESDAY_NIGHT, "2030-01-01T22:00:00", True, "2030-01-02T01:00"),
        (TUESDAY_NIGHT, "2030-01-02T00:59:59", True, "2030-01-02T01:00"),
        (TUESDAY_NIGHT, "2030-01-02T01:00:00", False, "2030-01-08T22:00"),
        (TUESDAY_NIGHT, "2030-03-27T01:00:00", False, "2030-04-02T21:00"),
        (HALF_PAST_TWO, "2030-03-31T00:59:59", False, "2030-03-31T01:00"),
        (HALF_PAST_TWO, "2030-03-31T01:59:59", True, "2030-03-31T02:00"),
        (HALF_PAST_TWO, "2030-03-31T02:00:00", False, "2030-04-01T00:30"),
        (HALF_PAST_TWO, "2030-10-27T00:30:00", True, "2030-10-27T01:30"),
        (HALF_PAST_TWO, "2030-10-27T01:30:00", False, "2030-10-28T01:30"),
        (HALF_PAST_TWO, "2030-10-27T02:15:00", False, "2030-10-28T01:30"),
        (FROM_ONE, "2030-03-31T02:30:00", True, "2030-03-31T03:00"),
        (FROM_ONE, "2030-10-27T01:30:00", True, "2030-10-27T02:00"),
        (
            window("0 0 * * Mon", "1h", "Pacific/Auckland"),
            "2030-01-06T11:30",
            True,
            "2030-01-06T12:00",
        ),
        (
            window("0 0 * * *", "1h", "America/Havana"),
            "2030-03-10T04:59",
            False,
            "2030-03-10T05:00",
        ),
        (window("0 18 * * Fri", "2d"), "2030-01-06T17:00", True, "2030-01-06T18:00"),
        (window("0 0 29 2 *"), "2030-01-01T00:00", False, "2032-02-29T00:00"),
    ],
)
def test_a_window_opens_by_its_zones_clock_and_closes_after_its_duration(
    which, now, is_open, until
):
    assert state_of([which], at(now)) == (is_open, at(until))


def test_of_several_windows_any_is_enough_and_the_nearest_is_next():
    both = [window("0 6 * * *"), window("0 2 * * *")]

    assert state_of(both, at("2030-01-01T00:00")) == (False, at("2030-01-01T02:00"))
    assert state_of(both, at("2030-01-01T06:30")).is_open


@pytest.mark.parametrize(
    "zone", [BERLIN, "America/Santiago", "Australia/Lord_Howe", "Asia/Kolkata"]
)
def test_a_daily_window_opens_once_on_each_day_of_a_year(zone):
    rng = random.Random(zone)
    for hour in (0, 1, 2, 23):
        daily = [window(f"{rng.choice([0, 15, 45])} {hour} * * *", "30m", zone)]
        now, days = datetime(2030, 1, 1, 12, tzinfo=ZoneInfo(zone)).timestamp(), []
        for _ in range(365):
            opens = state_of(daily, now).until
            assert state_of(daily, opens + rng.randrange(1800)) == (True, opens + 1800)
            days.append(datetime.fromtimestamp(opens, UTC).astimezone(ZoneInfo(zone)).date())
            now = opens + 1800

        assert days == [days[0] + timedelta(days=n) for n in range(365)]


@pytest.mark.parametrize(
    ("bad", "example"),
    [
        (window("every night"), '"0 2 * * Tue,Wed"'),
        (window("0 0 2 * * Tue"), '"0 2 * * Tue,Wed"'),
        (window("0 25 * * *"), '"0 2 * * Tue,Wed"'),
        (window("0 0 31 4 *"), '"0 2 * * Tue,Wed"'),
        (window("0 2 * * *", zone="Berlin"), BERLIN),
        (window("0 2 * * *", zone="Europe"), BERLIN),
        (window("0 2 * * *", zone="../etc/passwd"), BERLIN),
        (window("0 2 * * *", "0s"), "3h or 2d"),
    ],
)
def test_a_bad_window_is_refused_with_an_example(bad, example):
    with pytest.raises(Fault) as caught:
        state_of([bad], 0)

    assert example in caught.value.message
