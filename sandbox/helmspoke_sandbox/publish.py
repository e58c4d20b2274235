"""Publishes charts and values files on a sandbox's Git server, file server and registry."""

import contextlib
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path

from helmspoke_sandbox import services
from helmspoke_sandbox.blocking import output_of
from helmspoke_sandbox.sandbox import Sandbox

Files = Mapping[str, str | bytes | None]
"""File contents, by relative path. None removes a file."""


def read_files(folder: Path) -> dict[str, bytes]:
    paths = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


def write_files(folder: Path, files: Files) -> Path:
    for name, content in files.items():
        path = folder / name
        if content is None:
            path.unlink(missing_ok=True)
        else:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content.encode() if isinstance(content, str) else content)
    return folder


class Publisher:
    """Publishes to a sandbox's servers with the real `git`, `oras` and `helm` programs."""

    def __init__(self, sandbox: Sandbox) -> None:
        self._layout = sandbox.layout
        self._env = services.environment(sandbox.layout)
        self.git_url = str(sandbox.processes.get("git").url)
        self.files_url = str(sandbox.processes.get("files").url)
        self.registry = sandbox.processes.get("registry").option("--address")

    def commit(self, repository: str, files: Files, *, branch: str = "main", tag: str = "") -> str:
        """Change files in `git_url/<repository>.git`, and return the commit.

        The parent is the previous commit to this repository, even if that was on another branch.
        """
        bare = self._layout.git / f"{repository}.git"
        work = self._layout.state / "work" / repository
        if not (work / ".git").exists():
            self._run("git", "init", "--quiet", "--bare", "--initial-branch=main", bare)
            self._run("git", "init", "--quiet", work)
        write_files(work, files)
        author = ("-c", "user.name=Helmspoke sandbox", "-c", "user.email=sandbox@localhost")
        refs = [f"HEAD:refs/heads/{branch}", *([f"HEAD:refs/tags/{tag}"] if tag else [])]
        self._run("git", "add", "--all", "--force", cwd=work)
        self._run("git", *author, "commit", "--allow-empty", "--message=Update", cwd=work)
        self._run("git", "push", "--force", "--atomic", bare, *refs, cwd=work)
        return self._run("git", "rev-parse", "HEAD", cwd=work)

    def push_artifact(self, repository: str, files: Files, *, tag: str = "latest") -> str:
        """`oras push` files to `registry/<repository>:<tag>`, and return the digest."""
        with self._folder(files) as folder:
            target = f"{self.registry}/{repository}:{tag}"
            names = [name for name, content in files.items() if content is not None]
            template = "--format=go-template={{.digest}}"
            return self._run("oras", "push", "--plain-http", template, target, *names, cwd=folder)

    def index_chart(self, repository: str, chart: Files, *more: Files) -> None:
        """Add charts to the Helm repository `files_url/<repository>`."""
        root = self._layout.files / repository
        with contextlib.ExitStack() as stack:
            folders = [stack.enter_context(self._folder(each)) for each in (chart, *more)]
            self._run("helm", "package", *folders, "--destination", root)
        self._run("helm", "repo", "index", root)

    def push_chart(self, repository: str, chart: Files) -> None:
        """`helm push` a chart to `registry/<repository>/<its name>`."""
        with self._folder(chart) as folder, self._folder({}) as packages:
            self._run("helm", "package", folder, "--destination", packages)
            (package,) = packages.iterdir()
            target = f"oci://{self.registry}/{repository}"
            self._run("helm", "push", "--plain-http", package, target)

    @contextlib.contextmanager
    def _folder(self, files: Files) -> Iterator[Path]:
        with tempfile.TemporaryDirectory(dir=self._layout.state) as folder:
            yield write_files(Path(folder), files)

    def _run(self, *argv: str | Path, cwd: Path | None = None) -> str:
        return output_of(*argv, env=self._env, cwd=cwd)
