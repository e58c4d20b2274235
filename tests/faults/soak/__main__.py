"""The soak's command line and its main loop."""

import argparse
import contextlib
import random
import shutil
import sys
import tempfile
import time
import traceback
from collections import Counter
from pathlib import Path

from tests.faults import soak
from tests.faults.lab import TARGETS, Lab
from tests.faults.soak import checks
from tests.faults.soak.faults import catalogue, draw
from tests.faults.soak.leaks import Growth, Usage
from tests.faults.soak.model import Model
from tests.faults.soak.rollout import Rollout
from tests.faults.soak.tenant import Tenant
from tests.harness import Fleet

SERVICES = ("hub", *(f"agent-{name}" for name in TARGETS))
ROUNDS_BETWEEN_CHECKS = 3


class Soak:
    """One run of the soak: rounds of edits and faults, with checks between them."""

    def __init__(self, lab, seed):
        self.lab, self.rng = lab, random.Random(seed)
        self.model = Model(Fleet(lab.sandbox, "soak").open(), self.rng)
        self.rollout = Rollout(Fleet(lab.sandbox, "waves").open(), self.rng)
        self.tenant = Tenant(Fleet(lab.sandbox, "tenant").open(), self.model, self.rng)
        self.growth = Growth(lab, SERVICES)
        self.failovers, self.violations, self.reported = [], [], set()
        self.edits, self.faults = Counter(), Counter()
        self.rounds = self.checks = 0

    def run(self, seconds, only):
        """Run the rounds. Nothing is killed in the second half, so that a leak has time to show."""
        faults = catalogue(self.lab, self.model.fleet, self.failovers)
        chosen = [fault for fault in faults if fault.name in only]
        if unknown := set(only) - {fault.name for fault in chosen}:
            sys.exit(f"no such fault: {unknown}. Choose from {[fault.name for fault in faults]}")
        for part in (self.model, self.rollout, self.tenant):
            part.populate()
        self.check()
        began = time.monotonic()
        while (spent := (time.monotonic() - began) / seconds) < 1:
            allowed = chosen or [fault for fault in faults if spent < 0.5 or not fault.kills]
            with self.surviving("a round"):
                self.round(draw(self.rng, allowed))
            self.rounds += 1
            if self.rounds % ROUNDS_BETWEEN_CHECKS == 0:
                self.check()
        self.check()
        # A connection that was frozen is closed only when it has been idle for a minute.
        patience = time.monotonic() + 70
        while any(self.growth.leaks()) and time.monotonic() < patience:
            self.growth.sample()
        self.record(self.growth.leaks())

    def round(self, faults):
        self.edit(self.rng.randint(1, 3), pause=0.6)  # So that the fault finds work under way.
        down = [fault.down for fault in faults]
        with contextlib.ExitStack() as stack:
            for fault in faults:
                say(f"fault: {fault.name}")
                self.faults[fault.name] += 1
                stack.enter_context(fault.during())
            self.edit(self.rng.randint(2, 5), pause=self.rng.choice([0.5, 2, 6]), down=down)
            self.record(checks.workloads(self.model, down))
        say("faults ended")
        time.sleep(self.rng.uniform(0, 2))

    def edit(self, count, pause, down=()):
        for _ in range(count):
            [part] = self.rng.choices((self.model, self.rollout, self.tenant), (6, 3, 2))
            kind, details = part.edit(down)
            say(f"  {kind}: {details}")
            self.edits[kind] += 1
            time.sleep(self.rng.uniform(0, pause))

    def check(self):
        lab, model, began = self.lab, self.model, time.monotonic()
        self.checks += 1
        with self.surviving("a check"):
            self.record(checks.crashes(lab, SERVICES, self.reported))
            self.record(checks.convergence(lab, model))
            self.record(self.rollout.convergence(checks.SETTLE_SECONDS))
            say(f"check {self.checks}: settled in {time.monotonic() - began:.1f} s")
            self.record(checks.workloads(model))
            self.record(checks.revisions(model, self.reported))
            self.record(checks.secrecy(lab, model))
            self.record(self.tenant.confinement())
            self.record(self.rollout.waves(self.reported))
            for service, usage in self.growth.sample().items():
                say(f"  {service}: {usage}")

    def record(self, violations):
        for violation in violations:
            self.violations.append(violation.partition("\n")[0][:300])
            say(f"VIOLATION: {violation}")

    @contextlib.contextmanager
    def surviving(self, what):
        try:
            yield
        except Exception as error:
            self.record([f"{what} failed: {error!r}\n{traceback.format_exc()}"])

    def summary(self):
        yield f"{self.rounds} rounds, {self.checks} checks"
        yield f"{self.edits.total()} edits: {dict(self.edits)}"
        yield f"{self.faults.total()} faults: {dict(self.faults)}"
        yield f"failovers, in seconds: {[round(seconds, 1) for seconds in self.failovers]}"
        for service, minutes, first, last in self.growth.spans():
            changes = (
                f"{n} {a} -> {b}" for n, a, b in zip(Usage._fields, first, last, strict=True)
            )
            yield f"{service}, over {minutes:.1f} min: {', '.join(changes)}"
        yield f"{len(self.violations)} violations"
        yield from self.violations


def say(text):
    """Print a line, with the time in the format of the services' logs."""
    print(time.strftime("%H:%M:%S", time.gmtime()), text, flush=True)


def main():
    parser = argparse.ArgumentParser("make soak", description=soak.__doc__.partition("\n")[0])
    parser.add_argument("--minutes", type=float, default=20)
    parser.add_argument("--seed", type=int, default=random.randrange(10**6))
    parser.add_argument("--only", action="append", default=[], metavar="FAULT", help="repeatable")
    options = parser.parse_args()
    folder = Path(tempfile.mkdtemp(prefix="helmspoke-soak-"))
    say(f"seed {options.seed}, for {options.minutes:g} minutes; logs in {folder / 'logs'}")
    with Lab(folder).running("--certificate-lifetime=9m") as lab:
        run = Soak(lab, options.seed)
        try:
            with run.tenant:
                run.run(options.minutes * 60, options.only)
        finally:
            print(f"\nSeed {options.seed}", *run.summary(), sep="\n", flush=True)
    if run.violations:
        sys.exit(f"The logs are in {folder / 'logs'}")
    shutil.rmtree(folder)


main()
