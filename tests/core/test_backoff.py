"""The delays between retries."""

import pytest

from helmspoke_core.backoff import backoff


@pytest.mark.parametrize(("failures", "longest"), [(0, 1), (1, 2), (5, 32), (6, 60), (10**6, 60)])
def test_the_delay_doubles_up_to_its_cap_and_differs_between_callers(failures, longest):
    delays = {backoff(failures, first=1, cap=60) for _ in range(100)}

    assert len(delays) > 50
    assert 0.75 * longest <= min(delays) <= max(delays) <= longest
