"""The showcase of `helmspoke demo --ui`, in a real browser: each thing that it suggests to try."""

import pytest

from helmspoke_sandbox.showcase import Showcase
from tests.harness.fleet import ALL_CLUSTERS


@pytest.fixture
def showcase(fleet):
    for name in ALL_CLUSTERS:
        fleet.cluster(name)
    made = Showcase(fleet.sandbox, fleet.namespace)
    try:
        made.load()
        yield made
    finally:
        made.unlabel()


@pytest.mark.concurrent
@pytest.mark.usefixtures("showcase")
def test_the_showcase_has_an_approval_a_degraded_release_and_a_chain(fleet, console, browser):
    overview = console.url(f"/?namespace={fleet.namespace}")  # Other tests add clusters.
    browser.open(overview).sees("2 problems", "UpgradeFailed", "Degraded", "Soaking")
    browser.click("newsletter").sees("DependencyNotReady", "recommendations", "CrashLoopBackOff")

    browser.open(console.url(f"/graph?namespace={fleet.namespace}"))
    browser.sees("orders-db-endpoint", "orders-api-endpoint", "on east", "on west", "set on 3")

    browser.open(overview).click("See the plan").sees("PodDisruptionBudget", "2.5.0")
