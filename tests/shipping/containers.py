"""Runs a Deployment's container as a kubelet would, on the host's network.

With Docker the root file system is read-only. buildah has no such option, so there
`Container.stray_files` finds whatever the process wrote outside its volumes.
"""

import base64
import contextlib
import json
import os
import secrets
import shutil
import signal
import subprocess
from functools import cache
from urllib.parse import urlsplit

import psutil

from helmspoke_sandbox import accounts
from helmspoke_sandbox.publish import write_files
from tests.harness import run

ACCOUNT = "/run/secrets/kubernetes.io/serviceaccount"


@cache
def engine():
    works = shutil.which("docker") and run("docker", "info", check=False).returncode == 0
    return Docker if works else Buildah


class Container:
    """A running container.

    `command` replaces the image's entry point. `volumes` maps paths in the container to folders.
    """

    def __init__(self, image, command, log, *, env=None, volumes=None):
        self.name = f"helmspoke-test-{secrets.token_hex(4)}"
        self.log = log
        options = [f"--env={name}={value}" for name, value in (env or {}).items()]
        options += [f"--volume={folder}:{path}" for path, folder in (volumes or {}).items()]
        with log.open("w") as output:
            self.process = subprocess.Popen(
                self._prepare(image, command, options),
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                env={"BUILDAH_ISOLATION": "chroot", **os.environ},
            )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._remove()
        self.process.wait()

    def wait(self):
        return self.process.wait(timeout=60)


class Docker(Container):
    """A container that Docker runs."""

    @staticmethod
    def config(image):
        return json.loads(run("docker", "image", "inspect", image).stdout)[0]["Config"]

    def terminate(self):
        run("docker", "kill", "--signal=TERM", self.name)

    def stray_files(self):
        return []

    def _prepare(self, image, command, options):
        restricted = ("--read-only", "--cap-drop=ALL", "--security-opt=no-new-privileges")
        return [
            *("docker", "run", f"--name={self.name}", "--network=host", *restricted, *options),
            *(f"--entrypoint={command[0]}", image, *command[1:]),
        ]

    def _remove(self):
        run("docker", "rm", "--force", self.name)


class Buildah(Container):
    """A container that buildah runs."""

    @staticmethod
    def config(image):
        found = json.loads(run("buildah", "inspect", "--type=image", image).stdout)
        return found["OCIv1"]["config"]

    def terminate(self):
        inside = (child for child in self._children() if "buildah" not in child.cmdline()[0])
        next(inside).send_signal(signal.SIGTERM)

    def stray_files(self):
        root = run("buildah", "mount", self.name).stdout.strip()
        return run("find", root, "-xdev", "-uid", self._user, "-printf", "/%P\n").stdout.split()

    def _prepare(self, image, command, options):
        self._user = int(self.config(image)["User"].partition(":")[0])
        run("buildah", "from", "--pull-never", f"--name={self.name}", image)
        return ["buildah", "run", "--cap-drop=ALL", *options, self.name, "--", *command]

    def _remove(self):
        for child in self._children():
            with contextlib.suppress(psutil.NoSuchProcess):
                child.kill()
        self.process.wait()
        run("buildah", "rm", self.name)

    def _children(self):
        """The descendants of the container's process, each parent before its children."""
        running = self.process.poll() is None
        return psutil.Process(self.process.pid).children(recursive=True) if running else []


def start_pod(cluster, deployment, folder, *more_args):
    """Start the Deployment's container, with its arguments, variables, volumes and account."""
    pod = cluster.get("Deployment", deployment)["spec"]["template"]["spec"]
    (container,) = pod["containers"]
    config = engine().config(container["image"])
    assert config["User"] == "{runAsUser}:{runAsGroup}".format(**pod["securityContext"])

    volumes = {mount["mountPath"]: folder / mount["name"] for mount in container["volumeMounts"]}
    for volume in volumes.values():
        volume.mkdir(parents=True)
        volume.chmod(0o777)
    server = json.loads(cluster.kubeconfig.read_text())["clusters"][0]["cluster"]
    account = {
        "token": accounts.token(cluster, cluster.namespace, pod["serviceAccountName"]),
        "ca.crt": base64.b64decode(server["certificate-authority-data"]),
        "namespace": cluster.namespace,
    }
    volumes[ACCOUNT] = write_files(folder / "account", account)
    address = urlsplit(cluster.url)
    env = {"KUBERNETES_SERVICE_HOST": address.hostname, "KUBERNETES_SERVICE_PORT": address.port}
    env |= {each["name"]: _value(cluster, each, deployment) for each in container.get("env", ())}
    command = [*config["Entrypoint"], *container["args"], *more_args]
    return engine()(container["image"], command, folder / "log", env=env, volumes=volumes)


def _value(cluster, entry, pod_name):
    match entry:
        case {"valueFrom": {"secretKeyRef": {"name": name, "key": key}}}:
            return cluster.data("Secret", name)[key]
        case {"valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}}:
            return pod_name
        case {"valueFrom": {"fieldRef": {"fieldPath": "status.podIP"}}}:
            return "127.0.0.1"
    return entry["value"]
