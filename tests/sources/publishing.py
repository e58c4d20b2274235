"""Publishes content with the real clients, or byte by byte where they would refuse it."""

import gzip
import hashlib
import io
import json
import os
import subprocess
import tarfile
import urllib.request
from dataclasses import dataclass

from helmspoke_sandbox.publish import write_files

FLUX_LAYER = "application/vnd.cncf.flux.content.v1.tar+gzip"
CHART_LAYER = "application/vnd.cncf.helm.chart.content.v1.tar+gzip"
_DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


@dataclass(frozen=True)
class Link:
    """A link, in place of a file's content."""

    target: str
    kind: bytes = tarfile.SYMTYPE


def run(*argv, cwd=None, stdin=None, **env):
    done = subprocess.run(argv, cwd=cwd, input=stdin, env=os.environ | env, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    return done.stdout.decode().strip()


def sha256(content):
    return f"sha256:{hashlib.sha256(content).hexdigest()}"


def under(folder, files):
    return {f"{folder}/{path}": content for path, content in files.items()}


def chart(name="app", version="1.0.0", dependencies=(), files=None):
    metadata = {"apiVersion": "v2", "name": name, "version": version, "appVersion": "7"}
    return {
        "Chart.yaml": json.dumps(metadata | {"dependencies": list(dependencies)}),
        "values.yaml": "a: 1\n",
        "templates/cm.yaml": (
            "kind: ConfigMap\napiVersion: v1\n"
            "metadata: {name: '{{ .Chart.Name }}-{{ .Chart.Version }}'}\n"
            "data: {{ toJson .Values }}\n"
        ),
        **(files or {}),
    }


def tar(files, mtime=0):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for path, content in files.items():
            member = tarfile.TarInfo(path)
            member.mtime = mtime
            if isinstance(content, Link):
                member.type, member.linkname, content = content.kind, content.target, b""
            data = content.encode() if isinstance(content, str) else content
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))
    return buffer.getvalue()


def tgz(files, mtime=0):
    return gzip.compress(tar(files, mtime), compresslevel=1, mtime=mtime)


class GitRepo:
    """A work tree that the Git server also serves, at `/<name>`."""

    def __init__(self, folder):
        self.folder = folder
        self.name = folder.name
        folder.mkdir()
        self.git("init", "--quiet", "--template=", "--initial-branch=trunk")

    def git(self, *arguments, stdin=None, **env):
        author = ("-c", "user.name=Tests", "-c", "user.email=tests@localhost")
        env |= {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
        return run("git", *author, *arguments, cwd=self.folder, stdin=stdin, **env)

    def commit(self, files, submodules=None):
        """`submodules` gives a URL and a commit by path."""
        for path, content in files.items():
            if isinstance(content, Link):
                (self.folder / path).parent.mkdir(parents=True, exist_ok=True)
                (self.folder / path).symlink_to(content.target)
            else:
                write_files(self.folder, {path: content})
        for path, (url, _) in (submodules or {}).items():
            with (self.folder / ".gitmodules").open("a") as modules:
                modules.write(f'[submodule "{path}"]\npath = {path}\nurl = {url}\n')
        self.git("add", "--all", "--force")
        for path, (_, commit) in (submodules or {}).items():
            self.git("update-index", "--add", "--cacheinfo", f"160000,{commit},{path}")
        self.git("commit", "--quiet", "--allow-empty", "--message=Update")
        return self.git("rev-parse", "HEAD")

    def tree(self, entries):
        """Store a tree of (mode, name, object) as it is, however wrong."""
        raw = b"".join(
            f"{mode} {name}\0".encode() + bytes.fromhex(to) for mode, name, to in entries
        )
        return self.git("hash-object", "-w", "--literally", "-ttree", "--stdin", stdin=raw)

    def commit_tree(self, tree):
        self.git("update-ref", "HEAD", self.git("commit-tree", "-mCrafted", tree))


class OCIRepo:
    """A repository in the test registry."""

    def __init__(self, port, name):
        self.port = port
        self.name = name
        self.address = f"127.0.0.1:{port}/{name}"

    def push(self, files, tag="latest"):
        """As `flux push artifact` does. Returns the manifest's digest."""
        return self.push_layers([(FLUX_LAYER, tgz(files), "")], tag)

    def push_chart(self, version, files=None):
        name = self.name.rpartition("/")[2]
        archive = tgz(under(name, chart(name, version, files=files)))
        return self.push_layers([(CHART_LAYER, archive, "")], version.replace("+", "_"))

    def push_layers(self, layers, tag="latest", edit=lambda manifest: None):
        """Each layer is a media type, bytes and a title."""
        manifest = {
            "schemaVersion": 2,
            "mediaType": "application/vnd.oci.image.manifest.v1+json",
            "config": self._blob("application/vnd.cncf.flux.config.v1+json", b"{}", ""),
            "layers": [self._blob(*layer) for layer in layers],
        }
        edit(manifest)
        body = json.dumps(manifest).encode()
        self._send("PUT", f"manifests/{tag}", body, manifest["mediaType"])
        return sha256(body)

    def _blob(self, media_type, content, title):
        self._send("POST", f"blobs/uploads/?digest={sha256(content)}", content)
        titled = {"annotations": {"org.opencontainers.image.title": title}} if title else {}
        return {"mediaType": media_type, "digest": sha256(content), "size": len(content), **titled}

    def _send(self, method, path, body, content_type="application/octet-stream"):
        url = f"http://127.0.0.1:{self.port}/v2/{self.name}/{path}"
        headers = {"Content-Type": content_type}
        _DIRECT.open(urllib.request.Request(url, body, headers, method=method)).close()


class HelmRepo:
    """A folder that the file server serves at `/<name>`."""

    def __init__(self, folder):
        self.folder = folder
        self.name = folder.name
        self._entries = {}
        folder.mkdir()

    def add(self, name="app", version="1.0.0", files=None, **entry):
        """Publish a chart, and return its revision. `entry` overrides fields of the index."""
        archive = tgz(under(name, chart(name, version, files=files)))
        file = f"{name}-{version}.tgz"
        (self.folder / file).write_bytes(archive)
        fields = {"name": name, "version": version, "urls": [file], "digest": sha256(archive)[7:]}
        self._entries.setdefault(name, {})[version] = fields | entry
        entries = {name: list(versions.values()) for name, versions in self._entries.items()}
        self.index.write_text(json.dumps({"apiVersion": "v1", "entries": entries}))
        return f"{version}@{sha256(archive)}"

    @property
    def index(self):
        return self.folder / "index.yaml"
