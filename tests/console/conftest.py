"""The fixtures of the console's tests.

console    `helmspoke ui` on the shared sandbox, as an administrator, for this test's namespace.
exhibit    A console with no cluster. `exhibit.put(...)` gives it objects to show.
browser    Firefox, which the whole run shares.
"""

import pytest

from tests.console import serving
from tests.harness import eventually


@pytest.fixture
def console(fleet):
    kubeconfig = fleet.sandbox.layout.kubeconfig("hub")
    with serving.console_on(kubeconfig, namespaces=(fleet.namespace,)) as running:
        eventually(lambda: "Loading the fleet" not in running.get("/sources"))
        yield running


@pytest.fixture
def exhibit():
    with serving.exhibit() as running:
        yield running


@pytest.fixture(scope="session")
def driver(programs):
    from tests.harness.firefox import firefox  # few tests need its library

    with firefox(programs("browser")) as running:
        yield running


@pytest.fixture
def browser(driver):
    from tests.console.browser import DESKTOP, Browser

    yield Browser(driver).resize(DESKTOP)
    driver.delete_all_cookies()
    driver.get("about:blank")
