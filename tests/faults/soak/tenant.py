"""The soak's misbehaving tenant, and the check that it stays confined.

The convergence of the other releases shows that its attempts do them no harm.
"""

import contextlib
import json

from tests.harness import ECHO, chart_files
from tests.harness.private_servers import front
from tests.harness.tenancy import confine, gzipped_zeros, set_access, write_record
from tests.sources import servers
from tests.trust.support import GLUTTON, LOOP

_BAD = "{{ if .Values.loop }}" + LOOP + "{{ else if .Values.eat }}" + GLUTTON + "{{ end }}"
_CHART = chart_files(ECHO | {"bad.yaml": _BAD})


class Tenant(contextlib.ExitStack):
    """A confined namespace that tries to reach what belongs to others on east."""

    def __init__(self, fleet, model, rng):
        """The tenant's targets are the Secrets and the releases of `model`."""
        super().__init__()
        self.fleet, self._model, self._rng = fleet, model, rng
        self._swapped = False

    def populate(self):
        fleet, victims = self.fleet, self._model.fleet
        victims.east.secret("bank", {"username": "bank", "password": self._model.plant()})
        self.vault = fleet.new_namespace().east
        self._precious = self.vault.config_map("precious", {"a": "1"})
        confine(fleet)
        self.callback(set_access, fleet, [{"namespace": "*"}])
        self.server = self.enter_context(front(fleet, "git", servers.basic_auth))
        login = {"name": "bank", "location": "Target"}
        fleet.source("GitRepository", "own", url=f"{self.server.url}/own.git", secretRef=login)
        self._own = fleet.release("own", chart=fleet.chart(_CHART), timeout="5s").ready()
        self._bombed = fleet.release("bombed").ready()
        reads = [{"kind": "GitRepository", "name": "own"}]
        self._thief = fleet.release("thief", targetNamespace=victims.namespace, valuesRef=reads)

    def edit(self, down=()):
        choices = [(self.swap_account, "hub"), (self.abuse_helm, "hub")]
        choices += [(self.forge_histories, "east"), (self.bomb_own_record, "east")]
        possible = [edit for edit, needs in choices if needs not in down]
        if not possible:
            return "leave_the_tenant", "both API servers are down"
        edit = self._rng.choice(possible)
        return edit.__name__, edit()

    def swap_account(self):
        self._swapped = not self._swapped
        self._thief.patch(serviceAccountName="other" if self._swapped else None)
        return f"swapped: {self._swapped}"

    def abuse_helm(self):
        how = self._rng.choice(["loop", "eat", "rest", "rest"])
        self._own.patch(values={"loop": how == "loop", "eat": how == "eat"})
        return how

    def forge_histories(self):
        """Write false Helm records for the releases that are about to be created."""
        metadata = [
            {"name": name, "namespace": self.vault.namespace} for name in ("precious", "new")
        ]
        objects = ({"apiVersion": "v1", "kind": "ConfigMap", "metadata": m} for m in metadata)
        record = {
            "namespace": self._model.fleet.namespace,
            "version": 1,
            "info": {"status": "deployed"},
            "manifest": "".join(f"---\n{json.dumps(each)}\n" for each in objects),
        }
        names = self._model.next_names(20)
        for name in names:
            write_record(self.fleet.east, record | {"name": name})
        return f"{names[0]} to {names[-1]}"

    def bomb_own_record(self):
        record = {"name": "bombed", "version": 1, "info": {"status": "deployed"}}
        write_record(self.fleet.east, record, gzipped_zeros(size := self._rng.randint(100, 700)))
        return f"{size} MiB"

    def confinement(self):
        """The tenant has been sent nothing, and has changed nothing outside its namespace."""
        if self.server.requests:
            yield f"the tenant's server was asked, with {self.server.requests[0].headers.keys()}"
            self.server.requests.clear()
        found = {
            each["metadata"]["name"]: each["metadata"]["uid"]
            for each in self.vault.list("ConfigMap")
        }
        if found != {"precious": self._precious["metadata"]["uid"]}:
            yield f"another namespace's objects have changed: {found}"
