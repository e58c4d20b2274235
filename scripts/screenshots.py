"""`make screenshots`: photographs the console on the showcase, for the README and the manual."""

import argparse
import contextlib
import os
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple
from unittest import mock

from helmspoke_sandbox import programs
from helmspoke_sandbox.layout import MANAGEMENT
from helmspoke_sandbox.sandbox import Sandbox
from helmspoke_sandbox.showcase import CLUSTERS, NAMESPACE, Showcase
from tests.console.browser import Browser
from tests.console.serving import console_on
from tests.harness.firefox import firefox

IMAGES = Path(__file__).resolve().parents[1] / "docs" / "images"
WIDTH = 1360
SCALE = 2
"""An image has so many pixels for each of the page's, to be crisp on any screen."""


class Picture(NamedTuple):
    """One image: its page, words that show that the page is complete, and its greatest height."""

    name: str
    path: str
    words: str
    theme: str = "light"
    height: int = 900


PICTURES = (
    Picture("overview-light", "/", "storefront"),
    Picture("overview-dark", "/", "storefront", "dark"),
    Picture("rollout", f"/sets/{NAMESPACE}/storefront", "PodDisruptionBudget", height=1100),
    Picture("fleet", "/fleet", "4.10.6"),
    Picture("graph", f"/graph?namespace={NAMESPACE}", "orders-db", height=555),
)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sandbox", type=Path, help="the folder of a sandbox that is running")
    parser.add_argument("--out", type=Path, default=IMAGES, help="where the images go")
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)
    os.environ["MOZ_DEFAULT_PREFS"] = f'pref("layout.css.devPixelsPerPx", "{SCALE}");'
    with (
        showcase_on(options.sandbox) as sandbox,
        # As a setting, the path would be in every command that a page shows.
        mock.patch.dict(os.environ, KUBECONFIG=str(sandbox.layout.kubeconfig(MANAGEMENT))),
        console_on(None, namespaces=(NAMESPACE,)) as console,
        firefox(programs.ensure("browser")) as driver,
    ):
        browser = Browser(driver)
        for picture in PICTURES:
            browser.resize((WIDTH, picture.height))
            browser.open(console.url(picture.path)).sees(picture.words)
            for private in (console.token, str(sandbox.layout.directory), "127.0.0.1"):
                if private in browser.text("body"):
                    raise SystemExit(f"{picture.path} shows {private}, which no image may")
            path = options.out / f"console-{picture.name}.png"
            path.write_bytes(shrunk(photograph(browser, picture)))
            print(f"{path}: {path.stat().st_size // 1000} KB")


@contextlib.contextmanager
def showcase_on(folder: Path | None) -> Iterator[Sandbox]:
    """The sandbox in `folder`, or else a new one. It gets the showcase if it has none."""
    with contextlib.ExitStack() as stack:
        if folder:
            sandbox = Sandbox(folder)
        else:
            sandbox = Sandbox(Path(stack.enter_context(tempfile.TemporaryDirectory())))
            sandbox.up(CLUSTERS)
            stack.enter_context(sandbox.owned())
        if not sandbox.cluster(MANAGEMENT).find("Namespace", NAMESPACE):
            Showcase(sandbox).load()
        yield sandbox


def photograph(browser: Browser, picture: Picture) -> bytes:
    """The top of the page as a PNG, with no empty space below a short page."""
    browser.theme(picture.theme).run("document.documentElement.style.scrollbarWidth = 'none'")
    height = browser.run("return Math.ceil(document.body.getBoundingClientRect().height)")
    browser.resize((WIDTH, min(height, picture.height)))
    return browser.driver.get_screenshot_as_png()


def shrunk(png: bytes) -> bytes:
    """The same image in 256 colours, which is enough for flat surfaces and text."""
    argv = [programs.ensure("pngquant") / "pngquant", "--nofs", "--strip", "--speed=1", "-"]
    return subprocess.run(argv, input=png, stdout=subprocess.PIPE, check=True).stdout


if __name__ == "__main__":
    main()
