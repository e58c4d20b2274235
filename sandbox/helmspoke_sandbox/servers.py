"""The Git and file servers: `python -m helmspoke_sandbox.servers git|files PORT ROOT`.

Both write one line for each request to stderr, so that a test can count what was fetched.
"""

import functools
import os
import subprocess
import sys
from http import HTTPStatus
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import BinaryIO
from urllib.parse import unquote


class Files(SimpleHTTPRequestHandler):
    """Serves static files, with ETags, because dates can't distinguish two writes in one second."""

    def send_head(self) -> BinaryIO | None:
        path = Path(self.translate_path(self.path))
        if not path.is_file():
            return super().send_head()
        file = path.open("rb")
        stat = os.fstat(file.fileno())
        etag = f'"{stat.st_mtime_ns:x}-{stat.st_size:x}"'
        unchanged = self.headers.get("If-None-Match") == etag
        self.send_response(HTTPStatus.NOT_MODIFIED if unchanged else HTTPStatus.OK)
        self.send_header("ETag", etag)
        self.send_header("Content-Type", self.guess_type(path))
        self.send_header("Content-Length", str(stat.st_size))
        self.end_headers()
        if unchanged:
            file.close()
            return None
        return file


class Git(SimpleHTTPRequestHandler):
    """Serves Git's smart HTTP protocol, including push, through `git http-backend`."""

    def do_GET(self) -> None:
        path, _, query = self.path.partition("?")
        if path == "/":
            return super().do_GET()
        body = self._body()
        request = {
            "GIT_PROJECT_ROOT": self.directory,
            "GIT_HTTP_EXPORT_ALL": "1",
            "REMOTE_USER": "sandbox",  # Git allows a push only if there is a user.
            "REQUEST_METHOD": self.command,
            "PATH_INFO": unquote(path),
            "QUERY_STRING": query,
            "CONTENT_LENGTH": str(len(body)),
            "CONTENT_TYPE": self.headers.get("Content-Type", ""),
            "HTTP_CONTENT_ENCODING": self.headers.get("Content-Encoding", ""),
            "HTTP_GIT_PROTOCOL": self.headers.get("Git-Protocol", ""),
        }
        backend = subprocess.run(
            ["git", "-c", "uploadpack.allowFilter=true", "http-backend"],
            input=body,
            stdout=subprocess.PIPE,
            env={**os.environ, **request},
            check=False,
        )
        self._answer(backend.stdout)
        return None

    def do_POST(self) -> None:
        self.do_GET()

    def _body(self) -> bytes:
        if self.headers.get("Transfer-Encoding") != "chunked":
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        chunks = []
        while size := int(self.rfile.readline(), 16):
            chunks.append(self.rfile.read(size))
            self.rfile.readline()
        self.rfile.readline()
        return b"".join(chunks)

    def _answer(self, cgi_output: bytes) -> None:
        head, _, body = cgi_output.partition(b"\r\n\r\n")
        headers = dict(line.split(": ", 1) for line in head.decode().splitlines())
        status = headers.pop("Status", "200" if head else "500")
        self.send_response(int(status.split()[0]))
        for name, value in {**headers, "Content-Length": str(len(body))}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)


class _Server(ThreadingHTTPServer):
    request_queue_size = 256  # Many agents may poll at the same time.


def main(kind: str, port: str, root: str) -> None:
    handler = functools.partial({"git": Git, "files": Files}[kind], directory=root)
    _Server(("127.0.0.1", int(port)), handler).serve_forever()


if __name__ == "__main__":
    main(*sys.argv[1:])
