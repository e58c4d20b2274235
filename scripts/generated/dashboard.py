"""Generates the Grafana dashboard, whose JSON is too long and repetitive to edit by hand."""

import json
from typing import Any, NamedTuple

from generated import ROOT, Files


class Panel(NamedTuple):
    """One panel of the dashboard, with one Prometheus query."""

    kind: str
    title: str
    query: str
    legend: str = ""
    unit: str = "short"
    bad: bool = False
    """Whether any value other than zero is shown in red."""


def _stat(title: str, query: str, *, bad: bool = False) -> Panel:
    return Panel("stat", title, f"{query} or vector(0)", bad=bad)


def _graph(title: str, query: str, legend: str, unit: str = "short") -> Panel:
    return Panel("timeseries", title, query, legend, unit)


_HERE = 'cluster=~"$cluster"'
_HELM = "helmspoke_agent_helm_duration_seconds"

# Each list is a line of panels, and each string the heading of a section.
_LINES: list[str | list[Panel]] = [
    "Fleet",
    [
        _stat("Clusters connected", f"sum(helmspoke_cluster_connected{{{_HERE}}})"),
        _stat("Clusters offline", f"count(helmspoke_cluster_connected{{{_HERE}}} == 0)", bad=True),
        _stat("Releases Ready", f'sum(helmspoke_releases{{{_HERE}, ready="True"}})'),
        _stat("Releases not Ready", f'sum(helmspoke_releases{{{_HERE}, ready!="True"}})', bad=True),
        _stat("Suspended", f"sum(helmspoke_releases_suspended{{{_HERE}}})"),
        _stat("Orphaned", f"sum(helmspoke_cluster_orphaned_releases{{{_HERE}}})", bad=True),
    ],
    [
        _graph(
            "Releases not Ready, by reason",
            f'sum by (reason) (helmspoke_releases{{{_HERE}, ready!="True"}})',
            "{{reason}}",
        ),
        Panel(
            "table",
            "Releases to ask `helmspoke why` about",
            f"max by (release_namespace, release, cluster) (helmspoke_release_unready{{{_HERE}}})",
        ),
    ],
    [
        _graph(
            "Drifted, stale and stalled",
            f"sum by (condition) (helmspoke_release_conditions{{{_HERE}}})",
            "{{condition}}",
        ),
        _graph("Sets", "sum by (reason) (helmspoke_release_sets)", "{{reason}}"),
        _graph("Agents, by version", "sum by (version) (helmspoke_agents)", "{{version}}"),
    ],
    "Services",
    [
        _graph("Queue depth", "sum by (queue) (helmspoke_queue_depth)", "{{queue}}"),
        _graph(
            "Requests to API servers",
            "sum by (code) (rate(helmspoke_kubernetes_requests_total[5m]))",
            "{{code}}",
            "reqps",
        ),
        _graph(
            "Memory",
            "process_resident_memory_bytes and on (job, instance) helmspoke_build_info",
            "{{instance}}",
            "bytes",
        ),
    ],
    "Agents that this Prometheus scrapes",
    [
        _graph(
            "Helm commands",
            f"sum by (command, result) (rate({_HELM}_count[5m])) * 60",
            "{{command}} {{result}}",
            "opm",
        ),
        _graph(
            "Helm's duration, 95th percentile",
            f"histogram_quantile(0.95, sum by (command, le) (rate({_HELM}_bucket[5m])))",
            "{{command}}",
            "s",
        ),
        _graph("Sources", "sum by (state) (helmspoke_agent_sources)", "{{state}}"),
    ],
]

_SOURCE = {"type": "prometheus", "uid": "${datasource}"}
_WIDTH = 24


def files() -> Files:
    clusters = {
        "name": "cluster",
        "type": "query",
        "datasource": _SOURCE,
        "query": "label_values(helmspoke_cluster_connected, cluster)",
        "refresh": 2,
        "multi": True,
        "includeAll": True,
        "allValue": ".*",
        "current": {"text": "All", "value": "$__all"},
    }
    sources = {"name": "datasource", "type": "datasource", "query": "prometheus"}
    dashboard = {
        "uid": "helmspoke",
        "title": "Helmspoke",
        "description": "Generated from scripts/generated/dashboard.py by `make generate`.",
        "schemaVersion": 39,
        "refresh": "30s",
        "time": {"from": "now-6h", "to": "now"},
        "templating": {"list": [sources, clusters]},
        "panels": [panel | {"id": number} for number, panel in enumerate(_laid_out(), 1)],
    }
    path = ROOT / "manifests" / "hub" / "monitoring" / "dashboard.json"
    yield path, json.dumps(dashboard, indent=1) + "\n"


def _laid_out() -> list[dict[str, Any]]:
    panels: list[dict[str, Any]] = []
    top = 0
    for line in _LINES:
        if isinstance(line, str):
            cells, height = [{"type": "row", "title": line}], 1
        else:
            cells, height = [_panel(panel) for panel in line], 4 if line[0].kind == "stat" else 8
        width = _WIDTH // len(cells)
        for column, cell in enumerate(cells):
            place = {"x": column * width, "y": top, "w": width, "h": height}
            panels.append({**cell, "gridPos": place})
        top += height
    return panels


def _panel(panel: Panel) -> dict[str, Any]:
    steps = [{"color": "green", "value": None}, *([{"color": "red", "value": 1}] * panel.bad)]
    target = {"refId": "A", "expr": panel.query, "legendFormat": panel.legend}
    defaults = {"unit": panel.unit, "min": 0, "thresholds": {"mode": "absolute", "steps": steps}}
    result = {
        "type": panel.kind,
        "title": panel.title,
        "datasource": _SOURCE,
        "targets": [target | {"instant": panel.kind != "timeseries"}],
        "fieldConfig": {"defaults": defaults, "overrides": []},
    }
    if panel.kind == "table":
        hidden = {"excludeByName": {"Time": True, "Value": True}}
        result["targets"] = [target | {"instant": True, "format": "table"}]
        result["transformations"] = [{"id": "organize", "options": hidden}]
    return result
