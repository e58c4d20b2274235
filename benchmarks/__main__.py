"""`python -m benchmarks [NAME ...]` prints each benchmark's figures, and saves them as JSON."""

import argparse
import asyncio
import json
import os
import resource
from collections.abc import Callable, Coroutine
from pathlib import Path

from helmspoke_core.api.base import Json

RESULTS = Path("build/bench")


def benchmarks(scale: float, rounds: int) -> dict[str, Callable[[], Coroutine[None, None, Json]]]:
    from benchmarks import (
        chain,
        console,
        deep_chain,
        edge,
        health,
        hub,
        installs,
        large_chart,
        plans,
        restless_output,
        rollback,
        webhook,
    )

    def n(full: int) -> int:
        return max(round(full * scale), 2)

    return {
        "installs": lambda: installs.measure(n(100), rounds),
        "chain": lambda: chain.measure(10, rounds),
        "deep-chain": lambda: deep_chain.measure_depth(3, n(30), rounds),
        "shapes": lambda: deep_chain.measure_shapes(n(30), rounds),
        "restless-output": lambda: restless_output.measure(n(3) * rounds),
        "webhook": lambda: webhook.measure(n(7) * rounds),
        "agent": lambda: edge.measure_few(n(100), n(20_000), n(60)),
        "thousand": lambda: edge.measure_many(n(100), n(1000), 10, rounds),
        "one-namespace": lambda: edge.measure_many(n(100), n(1000), 1, rounds),
        "large-chart": lambda: large_chart.measure(n(10), upgrades=1),
        "large-history": lambda: large_chart.measure(n(10), upgrades=4),
        "health": lambda: health.measure(n(20), n(5000), n(200), n(1000), n(60)),
        "hub": lambda: hub.measure_size(n(5000), n(50_000), n(60), rounds),
        "growth": lambda: hub.measure_growth(n(1000), rounds),
        "plan": lambda: plans.measure_against_upgrades(n(100), rounds),
        "fleet-plan": lambda: plans.measure_fleet(n(1000), rounds),
        "rollback": lambda: rollback.measure(n(1000), rounds),
        "console": lambda: console.measure(max(n(1000), 10), n(40)),
    }


def main() -> None:
    os.environ.update(GRPC_VERBOSITY="NONE", GRPC_ENABLE_FORK_SUPPORT="0")
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    parser = argparse.ArgumentParser(prog="python -m benchmarks")
    parser.add_argument("names", nargs="*", help=f"of {', '.join(benchmarks(1, 1))}. Default: all")
    parser.add_argument("--scale", type=float, default=1, help="shrink every size, for a trial")
    parser.add_argument("--rounds", type=int, default=3, help="how often ratios are measured")
    options = parser.parse_args()
    known = benchmarks(options.scale, options.rounds)
    if unknown := set(options.names) - set(known):
        parser.error(f"no benchmark is called {', '.join(unknown)}")
    RESULTS.mkdir(parents=True, exist_ok=True)
    for name in options.names or known:
        figures = json.dumps(asyncio.run(known[name]()), indent=2)
        (RESULTS / f"{name}.json").write_text(figures)
        print(f"{name}: {figures}", flush=True)


main()
