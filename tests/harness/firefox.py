"""Starts a headless Firefox that can reach loopback only."""

import contextlib
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

from selenium.webdriver import Firefox, FirefoxOptions, FirefoxService

# Without toolbars, the page has the window's size, and that can be as narrow as a phone.
_BARE_WINDOW = (
    "#navigator-toolbox { display: none !important } :root, body { min-width: 0 !important }"
)
_PREFERENCES: dict[str, str | int | bool] = {
    "network.dns.disabled": True,  # Its own services are then out of reach. 127.0.0.1 is not.
    "network.proxy.type": 0,
    "network.trr.mode": 5,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "toolkit.legacyUserProfileCustomizations.stylesheets": True,
    # Fewer processes start sooner.
    "fission.autostart": False,
    "dom.ipc.processPrelaunch.enabled": False,
    "browser.sessionhistory.max_total_viewers": 0,
}


@contextlib.contextmanager
def firefox(programs: Path) -> Iterator[Firefox]:
    """`programs` is the `bin` folder of the group `browser`."""
    options = FirefoxOptions()
    options.binary_location = str(programs / "FirefoxApp" / "firefox")
    options.add_argument("--headless")
    for name, value in _PREFERENCES.items():
        options.set_preference(name, value)
    # Its pages' processes must be able to read the fonts.
    options.set_preference("security.sandbox.content.read_path_whitelist", f"{programs.parent}/")
    with tempfile.TemporaryDirectory(prefix="helmspoke-firefox-") as home:
        styles = Path(home, "profile", "chrome", "userChrome.css")
        styles.parent.mkdir(parents=True)
        styles.write_text(_BARE_WINDOW)
        options.add_argument("--profile")
        options.add_argument(str(styles.parents[1]))
        environment = os.environ | {
            "HOME": home,
            "TMPDIR": home,
            "LD_LIBRARY_PATH": str(programs.parent / "lib"),
            "FONTCONFIG_FILE": str(programs.parent / "etc" / "fonts" / "fonts.conf"),
            "XDG_CACHE_HOME": str(programs.parent / "var" / "cache"),
        }
        service = FirefoxService(str(programs / "geckodriver"), env=environment)
        with Firefox(options, service) as driver:
            yield driver
