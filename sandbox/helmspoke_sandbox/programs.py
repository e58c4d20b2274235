"""Downloads pinned programs from conda-forge on first use, so nobody has to install them."""

import fcntl
import hashlib
import os
import platform
import re
import shutil
import subprocess
import sys
from pathlib import Path

from helmspoke_core.faults import UserError

GROUPS: dict[str, tuple[str, ...]] = {
    "cluster": ("kubernetes-server==1.34.3", "kubernetes-client==1.34.3", "etcd==3.4.16"),
    "tools": (
        "kubernetes-helm==4.2.0",
        "oras==1.2.3",
        "crane==0.21.6",
        "kustomize==5.8.1",
        "cosign==3.0.4",
        "go-sops==3.13.1",
        "age==1.3.1",
    ),
    "helm3": ("kubernetes-helm==3.19.0",),
    "postgresql": ("postgresql==18.6",),
    "minio": ("minio-server==2025.01.20.14.49.07",),
    "openssh": ("openssh==10.5p1", "nss_wrapper==1.1.16"),
    "gnupg": ("gnupg==2.5.18",),
    "helmfile": ("helmfile==1.5.2",),
    "prometheus": ("prometheus==2.34.0",),
    "flux": ("flux==2.8.8",),
    "nginx": ("nginx==1.31.1",),
    "browser": (
        "firefox==157.0",
        "geckodriver==0.37.1",
        # Firefox's package doesn't name the libraries that it loads.
        "gtk3==3.24.52",
        "alsa-lib==1.2.16.1",
        "font-inter==4.1",
    ),
    "pngquant": ("pngquant==2.17.0",),
}

# The variables that replace a pinned version, by group and package.
_VERSION_VARIABLES = {
    ("cluster", "kubernetes-server"): "HELMSPOKE_KUBERNETES_VERSION",
    ("tools", "kubernetes-helm"): "HELMSPOKE_HELM_VERSION",
}

# These programs refuse to run as root. Root runs them as another user, who cannot read root's home
# folder, so they go in a public cache.
_RUN_UNPRIVILEGED = {"postgresql"}
_ROOTS_PUBLIC_CACHE = Path("/var/cache/helmspoke")

EXIT_UNAVAILABLE = 3


class Unavailable(UserError):
    """conda-forge has no build of a pinned program for this platform."""


def ensure(group: str) -> Path:
    """The `bin` folder of a group of programs, which is fetched if it isn't cached yet."""
    prefix = _prefix(group)
    complete = prefix / ".complete"
    if complete.exists():
        return prefix / "bin"
    prefix.parent.mkdir(parents=True, exist_ok=True)
    with prefix.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not complete.exists():
            # Install in place. The prefix is written into the programs, so the folder can't be
            # renamed afterwards.
            shutil.rmtree(prefix, ignore_errors=True)
            _fetch(_specs(group), prefix, lock.fileno())
            complete.touch()
    return prefix / "bin"


def version(group: str, package: str) -> str:
    """The version of one of a group's packages that `ensure` gives."""
    return dict(spec.split("==") for spec in _specs(group))[package]


def cache_dir() -> Path:
    if chosen := os.environ.get("HELMSPOKE_PROGRAMS_DIR"):
        return Path(chosen).absolute()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "helmspoke"


def _specs(group: str) -> tuple[str, ...]:
    """A group's packages, each at its pinned version unless a variable chooses another."""
    specs = []
    for pin in GROUPS[group]:
        package, _, pinned = pin.partition("==")
        variable = _VERSION_VARIABLES.get((group, package))
        if variable and (chosen := os.environ.get(variable)):
            if not re.fullmatch(r"v?\d+\.\d+\.\d+", chosen):
                raise UserError(f"{variable} is {chosen!r}: set it to a version like {pinned}")
            specs.append(f"{package}=={chosen.removeprefix('v')}")
        else:
            specs.append(pin)
    return tuple(specs)


def _prefix(group: str) -> Path:
    public = group in _RUN_UNPRIVILEGED and os.geteuid() == 0
    pins = hashlib.sha256(" ".join(_specs(group)).encode()).hexdigest()[:10]
    return (_ROOTS_PUBLIC_CACHE if public else cache_dir()) / "programs" / f"{group}-{pins}"


def _fetch(specs: tuple[str, ...], prefix: Path, lock: int) -> None:
    """Install in a child process. It inherits the lock, because it may outlive a killed caller."""
    fetched = subprocess.run(
        [sys.executable, "-m", "helmspoke_sandbox.fetch", prefix, cache_dir() / "conda", *specs],
        stdout=subprocess.PIPE,
        text=True,
        pass_fds=[lock],
        umask=0o022,
        check=False,
    )
    wanted, cause = ", ".join(specs), fetched.stdout.strip()
    if fetched.returncode == EXIT_UNAVAILABLE:
        raise Unavailable(
            f"conda-forge has no {wanted} for {platform.system()} on {platform.machine()}: "
            f"use Linux on x86-64, where every pinned program exists.\n{cause}"
        )
    if fetched.returncode != 0:
        raise UserError(
            f"could not fetch {wanted} from conda-forge: {cause}\n"
            "Check the network and the proxy settings, then try again."
        )
