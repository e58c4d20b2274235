"""A real Prometheus, which scrapes a sandbox's services and evaluates the charts' rules."""

import contextlib
import json
import subprocess

import urllib3

from helmspoke_sandbox.services import free_address


class Prometheus:
    """A client for the Prometheus server's HTTP API."""

    def __init__(self, address):
        self._url = f"http://{address}/api/v1"

    def query(self, expression):
        """The series that match now. An expression that doesn't parse raises `ValueError`."""
        return self._ask("query", query=expression)["result"]

    def alerts(self):
        """The alerts whose condition is true, including those that are only pending."""
        return self._ask("alerts")["alerts"]

    def active(self):
        return {alert["labels"]["alertname"] for alert in self.alerts()}

    def rules(self):
        return [rule for group in self._ask("rules")["groups"] for rule in group["rules"]]

    def _ask(self, path, **fields):
        try:
            response = urllib3.request("GET", f"{self._url}/{path}", fields=fields, retries=False)
        except urllib3.exceptions.HTTPError as error:
            raise AssertionError(f"Prometheus is not up: {error}") from None
        assert response.status != 503, "Prometheus is starting"
        if response.status != 200:
            raise ValueError(f"{fields}: {response.data.decode()}")
        return response.json()["data"]


@contextlib.contextmanager
def running(program, folder, targets, groups):
    often = {"scrape_interval": "500ms", "evaluation_interval": "500ms"}
    jobs = [{"job_name": job, "static_configs": [{"targets": [at]}]} for job, at in targets.items()]
    config = {"global": often, "rule_files": ["rules.json"], "scrape_configs": jobs}
    (folder / "config.json").write_text(json.dumps(config))
    (folder / "rules.json").write_text(json.dumps({"groups": groups}))
    address = free_address()
    argv = [program, "--config.file=config.json", f"--web.listen-address={address}"]
    with (folder / "log").open("w") as log, subprocess.Popen(argv, cwd=folder, stderr=log) as child:
        try:
            yield Prometheus(address)
        finally:
            child.kill()
