"""How an invalid model is explained: in plain words, with none of the library's."""

import pytest
from pydantic import ValidationError

from helmspoke_core.api.base import Duration, Model, Timestamp, explain


class Sample(Model):
    """A model with a field for each kind of problem."""

    name: str
    at: Timestamp | None = None
    soak: Duration = "0s"
    count: int = 0


@pytest.mark.parametrize(
    ("given", "said"),
    [
        ({"name": "a", "at": "noon"}, "at: must be a time such as 2030-01-31T12:00:00Z"),
        ({"name": "a", "soak": "1w"}, "soak: must be a duration such as 10m, 1h30m or 2d"),
        ({"name": "a", "count": []}, "count: must be a valid integer"),
        ({"nmae": "a"}, "name: is required; nmae: there is no such field"),
        ([], "must be a map"),
    ],
)
def test_a_problem_is_said_in_plain_words(given, said):
    with pytest.raises(ValidationError) as raised:
        Sample.model_validate(given)
    assert explain(raised.value).startswith(said)
