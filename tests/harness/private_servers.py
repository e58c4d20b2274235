"""Servers that ask for credentials, in front of the sandbox's own."""

import json
import os
from urllib.parse import urlsplit

from helmspoke_sandbox import services
from tests.sources import servers


def front(fleet, service, *rules, tls=None):
    port = urlsplit(fleet.sandbox.processes.get(service).url).port
    return servers.Front(port, *rules, tls=tls)


def pull_secret(host, password=servers.PASSWORD):
    login = {"username": servers.USERNAME, "password": password}
    return {".dockerconfigjson": json.dumps({"auths": {host: login}})}


def agent_with_ssh(fleet, programs):
    """The agent of east, with the ssh that the tests installed: the machine may have none."""
    path = services.environment(fleet.sandbox.layout)["PATH"]
    return fleet.restarted("agent-east", env={"PATH": f"{programs('openssh')}{os.pathsep}{path}"})
