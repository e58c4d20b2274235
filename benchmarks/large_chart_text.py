"""Seeded filler for a large chart: prose, schemas, queries and dashboards.

Each kind of text repeats itself about as much as in kube-prometheus-stack, so it compresses no
better. Two seeds have no vocabulary in common.
"""

import itertools
import random

from helmspoke_core.api.base import Json

_LETTERS = "eeeeettttaaaooiiinnnsssrrrhlldccumpfgwybvk"
_WORDS = 2500
_SHARE_OF_REPEATS = 0.27
"""How often a part of a schema is one that was used shortly before, as a selector's is."""


class Filler:
    """A source of text that depends only on its seed."""

    def __init__(self, seed: int) -> None:
        self.random = random.Random(seed)
        lengths = (self.random.randint(2, 9) for _ in range(_WORDS))
        self._words = ["".join(self.random.choices(_LETTERS, k=n)) for n in lengths]
        self._weights = list(itertools.accumulate(1 / rank for rank in range(1, _WORDS + 1)))
        self._phrases = [self.words(3) for _ in range(1100)]
        self._recent: dict[int, list[Json]] = {}

    def words(self, count: int, between: str = " ") -> str:
        return between.join(self.random.choices(self._words, cum_weights=self._weights, k=count))

    def name(self) -> str:
        """A key in camel case. YAML reads it as a string."""
        return self.words(1) + self.random.choice(self._words).title()

    def sentence(self) -> str:
        phrases = self.random.choices(self._phrases, k=self.random.randint(2, 4))
        return f"{' '.join(phrases).capitalize()} {self.words(1)}."

    def schema(self, fields: int) -> Json:
        """An OpenAPI schema with about that many fields, each with a description."""
        recent = self._recent.setdefault(fields.bit_length(), [])
        if recent and fields < 32 and self.random.random() < _SHARE_OF_REPEATS:
            return self.random.choice(recent[-3:])
        lines = (self.sentence() for _ in range(self.random.choice((1, 1, 2, 3, 4))))
        schema: Json = {"description": "\n".join(lines)}
        if fields <= 1:
            schema["type"] = self.random.choice(("string", "string", "boolean", "integer"))
        else:
            count = min(self.random.randint(2, 6), fields - 1)
            properties = {
                self.name(): self.schema(round((fields - 1) / count)) for _ in range(count)
            }
            schema |= {"properties": properties, "required": [*properties][:1], "type": "object"}
        recent.append(schema)
        return schema

    def query(self) -> str:
        metric, label = self.random.choice(self._phrases).replace(" ", "_"), self.words(1)
        selector = f'{{job="{self.words(1)}", cluster="$cluster", namespace=~"$namespace"}}'
        return f"sum by (cluster, namespace, {label}) (rate({metric}_total{selector}[5m]))"

    def dashboard(self, panels: int) -> Json:
        return {
            "panels": [self._panel(n) for n in range(panels)],
            "schemaVersion": 39,
            "title": self.words(4),
            "uid": self.random.randbytes(16).hex(),
        }

    def _panel(self, number: int) -> Json:
        source = {"type": "prometheus", "uid": "${datasource}"}
        legend = {"asTable": True, "calcs": ["lastNotNull"], "placement": "right"}
        return {
            "datasource": source,
            "fieldConfig": {"defaults": {"custom": {"fillOpacity": 10, "showPoints": "never"}}},
            "gridPos": {"h": 7, "w": 12, "x": number % 2 * 12, "y": number // 2 * 7},
            "id": number,
            "options": {"legend": legend, "tooltip": {"mode": "single"}},
            "targets": [
                {"datasource": source, "expr": self.query(), "legendFormat": "__auto"}
                for _ in range(self.random.randint(1, 3))
            ],
            "title": self.words(3),
            "type": "timeseries",
        }
