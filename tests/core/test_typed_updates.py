"""`Model.copy_with` refuses a wrong field or type: at run time, and under mypy with its plugin."""

import ast
import subprocess
import sys
from functools import cached_property
from pathlib import Path
from typing import ClassVar

import pytest
from pydantic import Field, ValidationError

from helmspoke_core.api.base import Model, OpenModel

ROOT = Path(__file__).parents[2]


class Attempts(OpenModel):
    failure_count: int = Field(default=0, ge=0)


class Release(Model):
    name: str
    replicas: int = 1
    attempts: Attempts = Attempts()

    @cached_property
    def title(self) -> str:
        return self.name.title()


def test_a_copy_has_the_new_values_and_keeps_the_others():
    original = Release(name="web", attempts=Attempts(failure_count=2))

    copy = original.copy_with(replicas=3)

    assert copy == Release(name="web", replicas=3, attempts=Attempts(failure_count=2))
    assert copy.attempts is original.attempts
    assert original.replicas == 1


def test_a_default_is_not_stored_unless_it_was_given():
    assert Release(name="web").copy_with(name="db").as_set() == {"name": "db"}
    assert Release(name="web").copy_with(replicas=1).as_set() == {"name": "web", "replicas": 1}


def test_a_cached_property_is_computed_again():
    original = Release(name="web")
    assert original.title == "Web"

    assert original.copy_with(name="db").title == "Db"
    assert original.title == "Web"


def test_a_cached_property_of_one_field_is_kept_while_that_field_stays():
    class Titled(Release):
        cached_from: ClassVar = {"title": "name"}

    original = Titled(name="web")
    title = original.title

    assert vars(original.copy_with(replicas=2))["title"] is title
    assert original.copy_with(name="db").title == "Db"


@pytest.mark.parametrize(
    ("original", "fields", "problem"),
    [
        (Release(name="web"), {"replica": 3}, "no_such_attribute"),
        (Attempts(), {"failures": 3}, "no_such_attribute"),  # Reading one ignores extras.
        (Release(name="web"), {"replicas": "many"}, "int_parsing"),
        (Release(name="web"), {"name": None}, "string_type"),
        (Release(name="web"), {"attempts": 3}, "model_type"),
        (Attempts(), {"failure_count": -1}, "greater_than_equal"),
    ],
)
def test_an_unknown_field_or_an_invalid_value_is_refused(original, fields, problem):
    with pytest.raises(ValidationError) as refusal:
        original.copy_with(**fields)
    assert [error["type"] for error in refusal.value.errors()] == [problem]


def test_no_source_calls_pydantics_unchecked_copy():
    """Only `copy_with` itself may: use that, or `dataclasses.replace`, everywhere else."""
    files = [*ROOT.glob("*/helmspoke_*/**/*.py"), *ROOT.glob("benchmarks/*.py")]
    callers = [
        str(file.relative_to(ROOT))
        for file in files
        if "model_copy" in (text := file.read_text())
        for node in ast.walk(ast.parse(text))
        if isinstance(node, ast.Attribute) and node.attr == "model_copy"
    ]
    assert callers == ["core/helmspoke_core/api/base.py"]


CALLS = """
from typing import Self

from helmspoke_core.api.base import Model


class Named(Model):
    name: str

    def renamed(self) -> Self:
        self.copy_with(name=1)  # arg-type
        return self.copy_with(name="db")


class Release(Named):
    replicas: int | None = None


release: Release = Release(name="web").copy_with(name="db", replicas=None)
release.copy_with(replica=3)  # call-arg
release.copy_with(replicas="3")  # arg-type
release.copy_with(rules=())  # call-arg
Named(name="web").copy_with(replicas=3)  # call-arg


class Scaled(Model):
    replicas: int


def scaled(either: Release | Scaled) -> None:
    either.copy_with(replicas=3)
    either.copy_with(name="db")  # call-arg
"""


@pytest.mark.slow
def test_mypy_reports_an_unknown_field_and_a_wrong_type(tmp_path):
    """A comment in `CALLS` names the error that its line must get. No other line may get one."""
    (tmp_path / "calls.py").write_text(CALLS)

    done = subprocess.run(
        [sys.executable, "-m", "mypy", "--no-error-summary", tmp_path / "calls.py"],
        cwd=ROOT,  # For the project's settings, and its cache of what pydantic declares.
        capture_output=True,
        text=True,
    )

    errors = [line for line in done.stdout.splitlines() if ": error: " in line]
    assert [(int(line.split(":")[1]), line.rpartition("[")[2][:-1]) for line in errors] == [
        (number, line.partition("# ")[2])
        for number, line in enumerate(CALLS.splitlines(), 1)
        if "# " in line
    ], done.stdout + done.stderr
