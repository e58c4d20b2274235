"""Questions to the hub: objects that a command creates, polls for an answer, and deletes."""

import asyncio
import contextlib
import secrets
from collections import Counter
from collections.abc import Awaitable, Callable, Iterator
from typing import Generic, Self, TypeVar

from pydantic import ValidationError

from helmspoke_cli.output import print_lines
from helmspoke_core.api.base import Json, Model, explain
from helmspoke_core.api.kinds import Key, Kind
from helmspoke_core.backoff import backoff
from helmspoke_core.faults import UserError
from helmspoke_core.kube.client import Kube, KubeError

S = TypeVar("S", bound=Model)
T = TypeVar("T")

ANSWER_SECONDS = 30
"""How long a hub may take to show that it has seen a question."""
_CLEANUP_SECONDS = 10
_MOST_FAILED_POLLS = 20


class NoNamespace(UserError):
    """A question can't be asked, because its namespace doesn't exist on the hub."""


def random_name(prefix: str) -> str:
    """A name that can't be guessed, so only who may list the questions can read its answer."""
    return f"{prefix}-{secrets.token_hex(16)}"


def resource_of(kind: Kind) -> str:
    return f"{kind.plural}.{kind.group}"


class Questions(Generic[S]):
    """The questions of one kind that a command has asked. Leaving the context deletes them all.

    That holds also if the task is cancelled, at any moment and however often. A user needs only
    the rights to create, get and delete that kind.
    """

    def __init__(self, kube: Kube, kind: Kind, status: type[S]) -> None:
        self._kube, self._kind, self._status = kube, kind, status
        self._asked: set[Key] = set()
        self._polls = Counter[Key]()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await _to_its_end(self._delete_all())

    async def ask(self, key: Key, spec: Json, labels: Json | None = None) -> None:
        """Create a question. A cancellation waits for that, or the deletion could overtake it."""
        with self._remedies(key):
            await _to_its_end(self._create(self._kind.body(key, {"labels": labels}, spec=spec)))

    async def check_allowed(self, key: Key, spec: Json) -> None:
        """Raise the `UserError` that asking this, or reading its answer, would. Creates nothing."""
        path, body = self._kind.path(key.namespace), self._kind.body(key, spec=spec)
        with self._remedies(key):
            await self._kube.request("POST", path, body, query={"dryRun": "All"})
            await self._kube.get(self._kind, key)

    async def wait(self, key: Key, enough: Callable[[S], bool]) -> S:
        """The first status that is `enough`."""
        while not enough(status := await self.poll(key)):
            pass
        return status

    async def poll(self, key: Key) -> S:
        """The status after a pause, which grows. Unlike a watch, this shows no other question."""
        failures = 0
        while True:
            await asyncio.sleep(backoff(self._polls[key], first=0.05, cap=0.5))
            self._polls[key] += 1
            with self._remedies(key):
                try:
                    return self._status_in(key, await self._kube.get(self._kind, key))
                except KubeError as error:
                    if not _may_pass(error) or (failures := failures + 1) > _MOST_FAILED_POLLS:
                        raise

    def _status_in(self, key: Key, body: Json | None) -> S:
        what = f"{self._kind.name} {key}"
        if body is None:
            raise UserError(f"{what} was deleted before it was answered: try again")
        try:
            return self._status.model_validate(body.get("status") or {})
        except ValidationError as error:
            cause = f"the answer in {what} can't be read ({explain(error)})"
            raise UserError(f"{cause}: upgrade helmspoke") from None

    async def _create(self, body: Json) -> None:
        self._asked.add(key := Key.of(body))
        try:
            await self._kube.create(self._kind, body)
        except KubeError as error:
            if not _may_pass(error):  # Otherwise only the response may have been lost.
                self._asked.remove(key)
            raise

    async def _delete_all(self) -> None:
        async def delete(key: Key) -> None:
            with contextlib.suppress(KubeError):
                await self._kube.delete(self._kind, key)
                self._asked.remove(key)

        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_CLEANUP_SECONDS):
                await asyncio.gather(*map(delete, list(self._asked)))
        if self._asked:
            left = f"{self._kind.name} {min(self._asked)}"
            print_lines([f"warning: {left} could not be deleted. The hub does so later"], err=True)

    @contextlib.contextmanager
    def _remedies(self, key: Key) -> Iterator[None]:
        resource, namespace = resource_of(self._kind), key.namespace
        try:
            yield
        except KubeError as error:
            if error.status == 404 and str(error).startswith("namespaces "):
                raise NoNamespace(
                    f"namespace {namespace} does not exist on the hub: create it first"
                ) from None
            if error.status == 404:
                raise UserError(
                    f"the hub has no CRD {resource}: upgrade the hub and its CRDs, or choose the "
                    "hub with --context or --kubeconfig"
                ) from None
            if error.status == 403:
                remedy = f"Ask for the rights to create, get and delete {resource} in {namespace}"
                raise KubeError(403, f"{error}. {remedy}") from None
            raise


def _may_pass(error: KubeError) -> bool:
    """Whether the API server was in trouble, as opposed to refusing the request."""
    return error.status in (0, 429) or error.status >= 500


async def _to_its_end(work: Awaitable[T]) -> T:
    """Await `work`. If the caller is cancelled meanwhile, that takes effect only afterwards."""
    task, cancelled = asyncio.ensure_future(work), None
    while not task.done():
        try:
            await asyncio.wait([task])
        except asyncio.CancelledError as error:
            cancelled = error
    if cancelled:
        task.exception()  # Marks it as seen: the cancellation matters more.
        raise cancelled
    return task.result()
