"""Every screen of the console, a fleet that fills them, and that fleet at its most awkward."""

import json
import re
from pathlib import Path

from benchmarks.large_fleet import Weather, large_fleet

MARKUP = """"'><injected injected=1></injected>"""
AUDIT = Path(__file__).with_name("audit.js").read_text()

_SEED = 44  # It gives a small fleet nearly every state.
SCREENS = (
    *("/", "/fleet", "/sets", "/releases", "/clusters", "/sources", "/search?q=db"),
    *("/graph", "/graph?namespace=data"),
    *(f"/sets/shop/storefront{below}" for below in ("", "/graph", "/rollback")),
    *(f"/releases/data/api-0{below}" for below in ("", "/graph", "/suspend")),
    "/releases/{failed}",
    "/problems/{problem}",
    "/clusters/eu-west-0000",
    "/sources/gitrepository/shop/config",
    "/releases/data/absent",
)
_LONG_NAMES = {"storefront": 180, "api-0": 253, "db-0": 253, "eu-west-0000": 63, "config": 253}
_LONG_NAMES |= dict.fromkeys(("data", "shop", "canary"), 63)
# The API server allows only names, times or a few fixed words in these.
_CHECKED = re.compile(
    "apiVersion|kind|name|namespace|cluster|labels|matchLabels|uid|resourceVersion|finalizers"
    "|type|status|reason|state|result|action|approval|wave|waitingFor|as|soak|maxUnavailable"
    "|interval|timeout|setRevision|lastGoodRevision"
)
_TIME_OR_ID = re.compile(r"\d{4}-\d\d-\d\dT.*|[0-9a-f]{20}")


def show_fleet(exhibit, awkward=False):
    """Give a console a troubled fleet, and return the address of each screen.

    An `awkward` fleet has the longest names and messages, and markup in all free text.
    """
    objects, screens = list(large_fleet(Weather.TROUBLED, clusters=12, seed=_SEED)), SCREENS
    if awkward:
        objects, screens = json.loads(_lengthened(json.dumps([objects, screens])))
        objects = _marked_up(objects)
    failed = next(each["metadata"] for each in objects if "failing" in each.get("status", {}))
    problem = re.search(r'href="/problems/([^"?]+)', exhibit.put(*objects).get("/"))[1]
    blanks = {"failed": "{namespace}/{name}".format(**failed), "problem": problem}
    return [screen.format(**blanks) for screen in screens]


def _lengthened(text):
    words = "|".join(_LONG_NAMES)
    return re.sub(
        rf'(?<![\w.])({words})(?![\w.]|":)', lambda m: m[0].ljust(_LONG_NAMES[m[0]], "m"), text
    )


def _marked_up(value, field=""):
    if isinstance(value, dict):
        is_fixed = field in ("labels", "matchLabels")
        return value if is_fixed else {key: _marked_up(each, key) for key, each in value.items()}
    if isinstance(value, list):
        return [_marked_up(each, field) for each in value]
    if not isinstance(value, str) or _CHECKED.fullmatch(field) or _TIME_OR_ID.fullmatch(value):
        return value
    return (MARKUP + value).ljust(4000 if field == "message" else 100, "m")
