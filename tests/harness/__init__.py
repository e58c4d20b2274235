"""A blocking toolkit for end-to-end tests, on one sandbox that the whole run shares.

    def test_a_changed_file_upgrades_the_release(fleet):
        config = fleet.git("config", {"values.yaml": "colour: red"})
        web = fleet.release("web", "east", valuesRef=[config.ref]).ready()

        config.push({"values.yaml": "colour: blue"})

        web.echoes({"colour": "blue"}).ready()
        assert web.statuses() == ["superseded", "deployed"]

Fixtures
    fleet      A `Fleet`: this test's namespace, which exists on the hub and on every target.
    sandbox    The `helmspoke_sandbox.sandbox.Sandbox`, with the targets hub, east, west and north.
               It starts on first use. HELMSPOKE_TEST_CLUSTERS=east,west starts fewer, and skips
               the tests that need the others.
    sets       A `tests.sets.support.Sets`, which creates HelmReleaseSets.
    blue       A second installation beside the default one (installations.py).
    clock      A virtual clock for an async test (clock.py). It needs no cluster.

A test that uses a sandbox gets the marker `cluster` from its fixtures, and `make test-fast` leaves
it out. A fixture that starts a sandbox of its own must ask for `cluster_programs` (clusters.py).

Fleet (fleet.py)
    .namespace, .new_namespace()             A second namespace is another `Fleet`.
    .hub .east .west .north, .cluster(name)  A `Client` for each, in this namespace.
    .release(name, cluster, chart=, metadata=, **spec)    Creates one. Default: the echo chart.
    .existing(name)                          A `Release` that a set or an umbrella chart made.
    .chart(files, via="git"|"http"|"oci"|"ocirepository")  A `Chart`; `.publish(files)` updates it.
    .git(name, files), .oci(name, files)     A `Source`, with `.ref`, `.url` and `.push(files)`.
    .source(kind, name, **spec)              Any source object. All of these poll each second.
    .helmspoke(*args)                        The command, aimed at the hub.
    .stopped("agent-east", kill=True)        Context managers, which restore the service.
    .restarted("agent-east", "--allow-secret-export", env={...})
    .logs("hub")                             What a service has logged during this test.

Client (client.py; the rest is `helmspoke_sandbox.rest.Cluster`)
    .apply(obj) .create(obj) .get(kind, name) .find(kind, name) .list(kind, labels)
    .patch(kind, name, changes) .delete(kind, name) .within(namespace)
    .config_map(name, data) .secret(name, data) .data(kind, name)
    .kubectl(*args) .helm(*args)             Return stdout; `run` shows failures too.
    .set_outcome(release, "ready"|"fail"|"hang")     Changes the state of running Pods.
    .restart_containers(release)             They restart once, and are ready again at once.

Release (release.py). The waits return the release, so they chain.
    .ready() .wait(reason, *words) .wait_condition(type) .echoes(values) .until(fn) .gone()
    .patch(**spec) .annotate(**annotations) .reconcile() .delete()
    .get() .status .condition(type) .echoed() .revisions() .statuses() .values() .events()
    .assignments()

Charts (charts.py)
    chart_files(templates, name=, version=, values=, files=), ECHO, DEPLOYMENT, hook(events)
    The echo chart writes its values to a ConfigMap named as the release. Three values do more:
    `workload: ready|fail|hang` adds a Deployment, `output: {...}` adds the ConfigMap
    `<release>-output` with that data, and `broken: text` makes the template fail.

Tenants (tenancy.py)
    confined(fleet) forces the namespace to use an account that is its admin in east.

Waiting (waiting.py)
    eventually(fn) polls until `fn` is truthy and raises no AssertionError, and returns its value.
"""

from tests.harness.charts import DEPLOYMENT, ECHO, chart_files, hook, objects_in
from tests.harness.client import Client, run
from tests.harness.fleet import Fleet
from tests.harness.release import Release
from tests.harness.sources import Chart, Source
from tests.harness.waiting import eventually

__all__ = [
    "DEPLOYMENT",
    "ECHO",
    "Chart",
    "Client",
    "Fleet",
    "Release",
    "Source",
    "chart_files",
    "eventually",
    "hook",
    "objects_in",
    "run",
]
