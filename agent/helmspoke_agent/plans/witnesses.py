"""Makes the witnesses of a render, and hides with them: see `hiding`."""

import asyncio
import re
import tempfile
from base64 import b64decode
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from helmspoke_agent.inputs.resolve import Inputs
from helmspoke_agent.lifecycle.drift import as_helm_applies
from helmspoke_agent.lifecycle.run_helm import HelmError
from helmspoke_agent.ownership.revision_labels import may_hold_secrets
from helmspoke_agent.plans import templates
from helmspoke_agent.plans.hiding import ABSENT, HiddenKey, Why, conceal, hide_all
from helmspoke_agent.plans.rendering import UNCHECKED, Renderer, Rendering
from helmspoke_agent.plans.templates import Calls
from helmspoke_agent.sources.threads import in_thread
from helmspoke_core.api.base import Json
from helmspoke_core.api.release import ReleaseSpec
from helmspoke_helm.manifests import ObjectRef
from helmspoke_helm.storage.record import Record
from helmspoke_helm.values import ComposedValues
from helmspoke_helm.values.writing import write_values

Objects = Mapping[ObjectRef, Json]

_SECRET_FIELDS = ("data", "stringData")
_WORD = re.compile(r"[^\W_]+")
_PLACE = re.compile(r"[\w./-]+\.(?:yaml|yml|tpl|txt):\d+|(?<=- at )'/[^'\n]*'")
"""Where Helm says that an error is: in a template, or in the values."""


class Vocabulary:
    """The words of a chart and of its public values. A name that has only these is no secret."""

    def __init__(
        self, inputs: Inputs | None, names: Iterable[str], records: Sequence[Record]
    ) -> None:
        self._inputs, self._names, self._records = inputs, list(names), records

    def has(self, text: str) -> bool:
        """The first call reads the chart, and blocks."""
        words = words_of([text])
        return bool(words) and words - self.of_chart <= self._of_values

    @cached_property
    def of_chart(self) -> set[str]:
        texts = [*self._names, *(text for each in self._records for text in _templates_of(each))]
        if inputs := self._inputs:
            texts += [f"{path} {text}" for path, text in templates.texts_of(inputs.chart.path)]
        return words_of(texts)

    @cached_property
    def _of_values(self) -> set[str]:
        values = self._inputs and (self._inputs.public_values or self._inputs.values)
        return words_of(templates.strings_in(values.tree if values else None))


def words_of(texts: Iterable[str]) -> set[str]:
    return {word for text in texts for word in _WORD.findall(text.lower())}


@dataclass(frozen=True, repr=False)
class Censor:
    """Hides a Secret's data, and what the witnesses of one render don't confirm."""

    rendered: Objects
    vocabulary: Vocabulary
    witnesses: dict[Why, Objects] = field(default_factory=dict)

    def conceal(self, ref: ObjectRef, value: Json, *, strictly: bool = False) -> Json:
        """`value`, which is a version of the rendered object `ref`, with its secret parts hidden.

        With `strictly`, it may have fields that a chart has set and that the render doesn't have.
        """
        rendered = value if strictly or ref not in self.rendered else _applied(self.rendered[ref])
        result = value
        for why, counterparts in self._counterparts.items():
            other = counterparts.get(ref, ref)
            witness = (
                _applied(self.witnesses[why][other]) if other in self.witnesses[why] else ABSENT
            )
            result = conceal(result, rendered, witness, why, self.vocabulary.has)
        if is_secret(ref):
            result = result | {k: _hidden_data(result[k]) for k in _SECRET_FIELDS if k in result}
        return result

    def name(self, ref: ObjectRef) -> ObjectRef:
        """`ref`, in which a name that no witness has is a `HiddenKey`."""
        others = [found.get(ref) for found in self._counterparts.values()]

        def part(index: int) -> str:
            confirmed = all(other and other[index] == ref[index] for other in others)
            return (
                ref[index]
                if confirmed or self.vocabulary.has(ref[index])
                else HiddenKey(ref[index])
            )

        return ObjectRef(*map(part, range(len(ref))))

    @cached_property
    def _counterparts(self) -> dict[Why, dict[ObjectRef, ObjectRef]]:
        return {why: dict(_paired(self.rendered, each)) for why, each in self.witnesses.items()}


def is_secret(ref: ObjectRef) -> bool:
    return (ref.api_version, ref.kind) == ("v1", "Secret")


def _hidden_data(data: Any) -> Any:
    """A value that is random is still marked so."""
    if not isinstance(data, dict):
        return hide_all(data)
    return {key: hide_all(item, getattr(item, "why", Why.SENSITIVE)) for key, item in data.items()}


def _applied(body: Json) -> Json:
    return as_helm_applies(body, {}) if "stringData" in body else body


def _paired(rendered: Objects, witness: Objects) -> Iterator[tuple[ObjectRef, ObjectRef]]:
    """Each object with the witness's. Those whose names differ are paired by kind, in order."""
    spare = [ref for ref in witness if ref not in rendered]
    for ref in rendered:
        if ref in witness:
            yield ref, ref
        elif other := next((each for each in spare if each[:2] == ref[:2]), None):
            spare.remove(other)
            yield ref, other
    yield from ((ref, ref) for ref in spare)


async def calls_of(inputs: Inputs) -> Calls:
    """What rendering these inputs may call. A chart can run its values as templates."""

    def search() -> Calls:
        in_values = (text for text in templates.strings_in(inputs.values.tree) if "{{" in text)
        chart = inputs.chart
        return templates.calls_in_chart(chart.path, chart.digest) | templates.calls_in(in_values)

    return await asyncio.to_thread(search)


async def sees_secrets(inputs: Inputs) -> bool:
    return bool(inputs.secrets) or Calls.SECRET_LOOKUP in await calls_of(inputs)


def has_seen_secrets(record: Record) -> bool:
    """Whether a revision may have a secret or a random value. It doesn't show its subcharts."""
    texts = [*_templates_of(record), *templates.strings_in(record.config)]
    return may_hold_secrets(record) or bool(templates.calls_in(texts))


def has_subcharts(record: Record) -> bool:
    return bool(record.chart.get("dependencies")) or "/charts/" in record.manifest


def _templates_of(record: Record) -> Iterator[str]:
    chart = record.body.get("chart", {})
    for file in (*(chart.get("templates") or ()), *(chart.get("files") or ())):
        yield b64decode(f"{file['data'] or ''}==").decode(errors="replace")
    yield from templates.strings_in(chart.get("values"))


async def render_without_secrets(
    renderer: Renderer, spec: ReleaseSpec, inputs: Inputs, flags: Sequence[str] = UNCHECKED
) -> Rendering | HelmError:
    """A render that has a stand-in for every value from a Secret, and other random numbers."""
    values = inputs.public_values or inputs.values
    return await _render_with(renderer, spec, inputs, values, await calls_of(inputs), flags)


async def witnesses_of(
    renderer: Renderer, spec: ReleaseSpec, inputs: Inputs
) -> tuple[dict[Why, Objects], bool]:
    """The witnesses that these inputs need, and whether all could be made.

    Most charts need none. One that could not be made confirms nothing.
    """
    renders = {}
    if Calls.RANDOM in await calls_of(inputs):
        again = _render_with(renderer, spec, inputs, inputs.values, Calls.RANDOM, UNCHECKED)
        renders[Why.VOLATILE] = await again
    if await sees_secrets(inputs):
        renders[Why.SENSITIVE] = await render_without_secrets(renderer, spec, inputs)
    made: dict[Why, Objects] = {
        why: each.everything for why, each in renders.items() if isinstance(each, Rendering)
    }
    is_complete = len(made) == len(renders)
    return made if is_complete else {Why.SENSITIVE: {}}, is_complete


async def _render_with(
    renderer: Renderer,
    spec: ReleaseSpec,
    inputs: Inputs,
    values: ComposedValues,
    calls: Calls,
    flags: Sequence[str],
) -> Rendering | HelmError:
    if not calls:
        return await renderer.render(spec, inputs.chart.path, values, *flags)
    with tempfile.TemporaryDirectory(dir=renderer.target.cluster.helm.home) as scratch:
        copy = Path(scratch, "chart")

        def prepare() -> ComposedValues:
            templates.copy_rewritten(inputs.chart.path, copy, calls)
            tree = templates.rewritten(values.tree, calls)
            return ComposedValues(tree, write_values(tree), values.flags)

        return await renderer.render(spec, copy, await in_thread(prepare), *flags)


def confirmed_text(error: str, witness: str | None, vocabulary: Vocabulary) -> str:
    """Helm's error, with only the words that the error of a witness has too. This blocks."""
    if witness is None:
        places = [p for p in _PLACE.findall(error) if vocabulary.has(p.partition(":")[0])]
        where = f" (at {', '.join(dict.fromkeys(places[:5]))})" if places else ""
        return (
            f"it fails only with the real content of a Secret{where}. Helm's message may quote "
            "that content, and is not shown: check the values that come from Secrets"
        )
    known = set(witness.split())
    return re.sub(r"\S+", lambda word: word[0] if word[0] in known else Why.SENSITIVE.value, error)
