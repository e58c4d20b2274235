"""The evaluator: one worker for all of a service's expressions, shared fairly among tenants."""

import asyncio
import json
import re
from collections.abc import Mapping
from typing import Any
from weakref import WeakValueDictionary

from helmspoke_core.cel import limits
from helmspoke_core.cel.connection import WorkerConnection
from helmspoke_core.cel.errors import ErrorKind, ExpressionError, too_costly, too_deep

REFUSAL_SECONDS = 60
"""How long a tenant's expression is refused untried, after it has ended the worker."""

_CHEAP_SECONDS = 0.01
_REST_FACTOR = 4
"""A tenant rests this many times as long as an evaluation took, unless that was cheap."""
_MOST_CHECKED = 1024


class Evaluator:
    """Evaluates CEL without blocking the event loop. It costs nothing until it is used.

    Each method raises `ExpressionError`. `tenant` is the namespace on the hub that the expression
    comes from. Tenants take turns, and costly expressions get at most a fifth of the worker's time
    for each. Without a tenant, the expression counts as one.
    """

    def __init__(self) -> None:
        self._worker = WorkerConnection()
        self._busy = asyncio.Lock()
        self._turns = WeakValueDictionary[str, asyncio.Lock]()
        self._refused: dict[tuple[str, str], str] = {}
        self._valid: dict[str, None] = {}  # Oldest first.

    async def check(self, expression: str, *, tenant: str = "") -> None:
        """Check the syntax. Unknown variables and functions show only in an evaluation."""
        if expression not in self._valid:
            await self._ask(expression, None, tenant)
            self._valid[expression] = None
            if len(self._valid) > _MOST_CHECKED:
                del self._valid[next(iter(self._valid))]

    async def evaluate(
        self, expression: str, variables: Mapping[str, Any], *, tenant: str = ""
    ) -> Any:
        """The expression's result. It and the variables are JSON values."""
        words = set(re.findall(r"\w+", expression))
        named = {name: value for name, value in variables.items() if name in words}
        return await self._ask(expression, named, tenant)

    async def is_true(
        self, expression: str, variables: Mapping[str, Any], *, tenant: str = ""
    ) -> bool:
        """The result of an expression that must give a boolean."""
        result = await self.evaluate(expression, variables, tenant=tenant)
        if not isinstance(result, bool):
            raise ExpressionError(ErrorKind.FAILED, "the expression's result is not true or false")
        return result

    async def aclose(self) -> None:
        """End the worker now. A later call starts another."""
        await self._worker.close()

    async def _ask(self, expression: str, variables: Mapping[str, Any] | None, tenant: str) -> Any:
        turn = self._turns.setdefault(tenant or expression, asyncio.Lock())
        self._raise_if_refused(tenant, expression)
        await turn.acquire()
        seconds = 0.0
        loop = asyncio.get_running_loop()
        try:
            self._raise_if_refused(tenant, expression)
            async with self._busy:
                request = _request(expression, variables)
                try:
                    answer = await self._worker.ask(request)
                except ExpressionError as error:
                    seconds = limits.CPU_SECONDS
                    if error.kind is ErrorKind.TOO_COSTLY:
                        self._refused[tenant, expression] = error.message
                        loop.call_later(REFUSAL_SECONDS, self._refused.pop, (tenant, expression))
                    raise
            seconds = answer["seconds"]
        finally:
            if seconds > _CHEAP_SECONDS:
                loop.call_later(_REST_FACTOR * seconds, turn.release)
            else:
                turn.release()
        if "kind" in answer:
            raise ExpressionError(ErrorKind(answer["kind"]), answer["message"])
        return answer["value"]

    def _raise_if_refused(self, tenant: str, expression: str) -> None:
        if message := self._refused.get((tenant, expression)):
            raise ExpressionError(ErrorKind.TOO_COSTLY, message)


def _request(expression: str, variables: Mapping[str, Any] | None) -> bytes:
    try:
        text = json.dumps({"expression": expression, "variables": variables}, separators=(",", ":"))
    except RecursionError:
        raise too_deep() from None
    if len(text) > limits.INPUT_BYTES:
        raise too_costly(f"{limits.INPUT_BYTES >> 20} MiB for its variables")
    return text.encode()
