"""What `get` prints: the first listing and, with --watch, each visible change."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from typing import Literal

from helmspoke_cli.operate.selection import Selection
from helmspoke_cli.operate.views import tables
from helmspoke_cli.output import Format, Line, document_text
from helmspoke_core.api.base import Json
from helmspoke_core.api.kinds import Ref
from helmspoke_core.fleet.objects import HubObject
from helmspoke_core.fleet.summaries import group_by_state

_ANY_TIME = datetime.min.replace(tzinfo=UTC)


class Listing:
    """The output of one `get`. It remembers what it has shown, so as not to repeat a row."""

    def __init__(
        self,
        selection: Selection,
        form: Format | Literal["wide", "name"],
        *,
        by_reason: bool = False,
        watch: bool = False,
    ) -> None:
        self._selection = selection
        self._form = form if isinstance(form, Format) else Format.TABLE
        self._wide, self._only_names = form == "wide", form == "name"
        self._named: set[Ref] = set()
        self._by_reason = by_reason
        self._watch = watch
        self._tables = tables.Tables()
        self._items: dict[Ref, HubObject] = {}

    def first(self, items: Sequence[HubObject], now: datetime) -> Iterator[Line]:
        self._items = {item.ref: item for item in items}
        self._named = set(self._items) if self._selection.names else set()
        if self._by_reason:
            yield from self._summary(now)
        elif self._form is Format.TABLE or self._watch:
            yield from self._each(items, now)
        elif len(self._selection.names) == len(items) == 1:
            yield from self._document(_body(items[0]))
        else:
            bodies = [_body(item) for item in items]
            yield from self._document({"apiVersion": "v1", "kind": "List", "items": bodies})

    def changed(self, item: HubObject, now: datetime) -> Iterator[Line]:
        old = self._items.get(item.ref)
        admitted = item.ref in self._named if self._named else self._selection.admits(item)
        if item.unread and old:
            del self._items[item.ref]
        elif not item.unread and admitted:
            self._items[item.ref] = item
        else:
            return
        if old and self._visible(old) == self._visible(item):
            return
        if self._by_reason:
            yield from ("", *self._summary(now))
        else:
            yield from self._each([item], now)

    def _visible(self, item: HubObject) -> object:
        """The part of an object that the output shows. A change elsewhere prints nothing."""
        if self._by_reason:
            return item.state, item.degraded
        if self._form is not Format.TABLE:
            return item.meta.resource_version
        details = list(tables.details(item, _ANY_TIME)) if self._named else []
        return tables.row(item, _ANY_TIME, wide=self._wide), details

    def _each(self, items: Sequence[HubObject], now: datetime) -> Iterator[Line]:
        if self._form is not Format.TABLE:
            for item in items:
                yield from self._document(_body(item))
            return
        if self._only_names:
            yield from (f"{i.kind.name.lower()}.{i.kind.group}/{i.meta.key.name}" for i in items)
            return
        several = len({ref.key.namespace for ref in self._named} - {""}) > 1
        everywhere = several or self._selection.namespace == ""
        yield from self._tables.lines(
            tables.row(item, now, namespaces=everywhere, wide=self._wide) for item in items
        )
        for item in items if self._selection.names else ():
            if details := list(tables.details(item, now)):
                yield from (*details, *[""] * self._watch)
                self._tables = tables.Tables()

    def _summary(self, now: datetime) -> Iterator[Line]:
        items = self._items.values()
        if self._form is not Format.TABLE:
            groups = group_by_state(items, with_degraded=True).items()
            yield from self._document({reason: [str(i.ref) for i in g] for reason, g in groups})
        elif items:
            yield from tables.reasons(items, now, namespaces=self._selection.namespace == "")

    def _document(self, document: Json) -> Iterator[Line]:
        if self._watch and self._form is Format.YAML:
            yield "---"
        yield from document_text(document, self._form).splitlines()


def _body(item: HubObject) -> Json:
    """An object's JSON without `managedFields`, as kubectl shows it."""
    metadata = {k: v for k, v in item.body["metadata"].items() if k != "managedFields"}
    return item.body | {"metadata": metadata}
