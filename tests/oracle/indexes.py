"""Odd but ordinary indexes of a chart repository. Each lists archives of the chart `app`.

Any URL that ends in `NAME.tgz` serves an archive that renders `NAME`. So a test sees which entry
was chosen. In a text, `$HOME` is the repository's URL, and `$DIGEST` is the digest of `right.tgz`.
"""

import codecs
import json
from dataclasses import dataclass


@dataclass(frozen=True)
class Index:
    """The text of an index, and the version to ask for."""

    text: str
    version: str = ""
    encoding: str = "utf-8"
    start: bytes = b""


def entry(version="1.0.0", file="right", **more):
    return {"name": "app", "version": version, "urls": [f"{file}.tgz"], **more}


def listing(*entries, **top):
    return {"apiVersion": "v1", "entries": {"app": list(entries)}, **top}


def of(*entries, version="", **options):
    return Index(json.dumps(listing(*entries), **options), version)


def block(more="", *, version="1.0.0", url="right.tgz"):
    """An index as Helm writes it. `more` continues its one entry."""
    return (
        "apiVersion: v1\nentries:\n  app:\n  - name: app\n"
        f"    version: {version}\n    urls:\n    - {url}\n{more}"
    )


def between(*versions, right, version=""):
    entries = (entry(each, "right" if each == right else "wrong") for each in versions)
    return of(*entries, version=version)


def above(**flaws):
    """The highest version has a flaw that makes Helm skip it."""
    return of(entry("2.0.0", "wrong") | flaws, entry())


OLD, NEW = "2020-01-01T00:00:00Z", "2030-01-01T00:00:00.123456789+02:00"
EMOJI = "Fast \U0001f680"

READ_BY_HELM = {
    # YAML
    "as Helm writes it": Index(block(f'    digest: $DIGEST\ngenerated: "{NEW}"\n')),
    "byte-order mark": Index(block(), start=codecs.BOM_UTF8),
    "CRLF": Index(block("    description: >\n      a\n      b\n").replace("\n", "\r\n")),
    "CR": Index(block().replace("\n", "\r")),
    "UTF-16 from PowerShell": Index(block(), encoding="utf-16"),
    "UTF-16, big-endian": Index(block(), encoding="utf-16-be", start=codecs.BOM_UTF16_BE),
    "directive and markers": Index(f"%YAML 1.1\n# Charts\n---\n{block()}...\n"),
    "a second document": Index(f"{block()}---\n{block(version='2.0.0', url='wrong.tgz')}"),
    "wide indentation": Index(
        "entries:\n        app:\n           -\n              urls:\n                  - right.tgz\n"
        "              version:\n                 1.0.0   # Tested\n              name: app\n"
        "apiVersion: v1"
    ),
    "indented as a whole": Index("  " + block().replace("\n", "\n  ")),
    "flow style": Index(
        "{apiVersion: v1, entries: {app: [{name: app, version: 1.0.0, urls: [$HOME/right.tgz],},]}}"
    ),
    "explicit keys and tags": Index(
        block(version="!!str 1.0", url="'right.tgz'").replace("  app:\n  -", "  ? app\n  : \n  -")
    ),
    "a folded URL": Index(block(url=">-\n      right.tgz")),
    "a URL split by an escape": Index(block(url='"rig\\\n      ht.tgz"')),
    "YAML inside an annotation": Index(
        block("    annotations:\n      changes: |\n        version: 9.0.0\n        entries: {}\n")
    ),
    "an escaped quote": Index(block("    description: \"It\\'s\"\n    home: 'C:\\'\n")),
    "an emoji": Index(block(f'    description: {EMOJI}\n    home: "\\U0001F680"\n')),
    "binary text": Index(block("    description: !!binary /w==\n")),
    "a date without quotes": Index(block(f"    created: {OLD}\n")),
    "null fields": Index(block("    digest: null\n    type: ~\n    maintainers:\n")),
    "an alias of a field": Index(
        block(url="&url right.tgz") + "  - {name: app, version: 2.0.0, urls: [*url]}\n", "2.x"
    ),
    "an alias of a chart": Index(block().replace("app:", "old: &all") + "  app: *all\n"),
    "a merge key": Index(
        "apiVersion: v1\nserverInfo: {base: &base {name: app, urls: [right.tgz]}}\n"
        "entries:\n  app:\n  - <<: *base\n    version: 1.0.0\n"
    ),
    "a list of merge keys": Index(
        "apiVersion: v1\nserverInfo: {a: &a {name: app}, b: &b {urls: [right.tgz]}}\n"
        "entries: {app: [{<<: [*a, *b], version: 1.0.0}]}\n"
    ),
    "fields in capitals": Index(
        block().replace("entries", "Entries").replace("urls", "URLs").replace("name", "Name")
    ),
    "other charts that are empty": Index(block("  none: []\n  void:\n  2048: []\n")),
    "fields of Helm 2": Index(block("    engine: gotpl\n    tillerVersion: '>2'\n    url: x\n")),
    # JSON
    "JSON with tabs": of(entry(), indent="\t"),
    "JSON without spaces": of(entry(digest="$DIGEST"), separators=(",", ":")),
    "JSON with a byte-order mark": Index(of(entry()).text, start=codecs.BOM_UTF8),
    "JSON with escaped emoji": of(entry(description=EMOJI * 5000 + "\ud83d")),
    "JSON with escaped slashes": Index(of(entry(file="a/right")).text.replace("/", "\\/")),
    "JSON with control characters": of(entry(description="\x7f\x85\x92\uffff"), ensure_ascii=False),
    "JSON in Latin-1": Index(of(entry(home="é"), ensure_ascii=False).text, encoding="latin-1"),
    "JSON between blank lines": Index(f"\r\n\t{of(entry()).text}\n\t\n"),
    "JSON with unknown fields": of(entry(size=1.5e3, labels=[{"a": None}], removed=True)),
    "JSON with a repeated key": Index(
        of(entry()).text.replace('"urls"', '"urls": ["wrong.tgz"], "urls"')
    ),
    # Entries
    "null and empty entries": of(None, {}, entry(), None),
    "a version that is none": between("latest", "1.0.0", "1.2.3.4", "", right="1.0.0"),
    "an entry without a name": above(name=None),
    "a name with a slash": above(name="stable/app"),
    "an unknown type": above(type="operator"),
    "a null maintainer": above(maintainers=[None]),
    "a null dependency": above(dependencies=[None]),
    "an alias with a dot": above(dependencies=[{"name": "db", "alias": "a.b"}]),
    "a dependency twice": of(
        entry("2.0.0", dependencies=[{"name": "db"}] * 2), entry(file="wrong")
    ),
    "another name, and deprecated": of(
        entry("2.0.0", name="renamed", deprecated=True), entry(file="wrong")
    ),
    "an old entry without URLs": of(entry("0.1.0", urls=[]), entry()),
    "several URLs": of(entry(urls=["right.tgz", "wrong.tgz"])),
    # Versions
    "not sorted": between("1.9.0", "1.10.0", "1.2.0", right="1.10.0"),
    "a prerelease above": between("2.0.0-rc.1", "1.0.0", right="1.0.0"),
    "prereleases": between("2.0.0-rc.9", "2.0.0-rc.10", right="2.0.0-rc.10", version=">0.0.0-0"),
    "a v before the version": between("v1.1.0", "1.0.0", right="v1.1.0", version="1.1.0"),
    "a v before the range": between("1.1.0", "1.0.0", right="1.0.0", version="v1.0.0"),
    "with and without v": between("1.0.0", "v1.0.0", right="v1.0.0", version="v1.0.0"),
    "short versions": between("1", "1.2", "1.1.9", right="1.2"),
    "a short version that is named": between("1.2.5", "1.2", right="1.2", version="1.2"),
    "a short range": between("1.2.5", "1.2.0", "1.3.0", right="1.2.5", version="1.2"),
    "dates as versions": between("2024.01.05", "2023.12.31", right="2024.01.05"),
    "spaces around the version": between("1.2.5", "1.2", right="1.2", version=" 1.2 "),
    "a build that is named": between("1.0.0+a", "1.0.0+b", right="1.0.0+b", version="1.0.0+b"),
    "builds of one version": between("1.0.0+a", "1.0.0+b", right="1.0.0+a", version="1.0.0"),
    "one version twice": of(entry(created=OLD), entry(file="wrong", created=NEW)),
    "one version twice among many": of(
        entry(created=OLD),
        entry(file="wrong", created=NEW),
        *(entry(f"0.{minor}.0", "wrong") for minor in range(30, 0, -1)),
    ),
    "one version twice, first invalid": of(entry(file="wrong", type="x"), entry()),
    # Digests
    "a digest in capitals": of(entry(digest="$CAPITALS")),
    "a digest with its algorithm": of(entry(digest="sha256:$DIGEST")),
    "an MD5 digest": of(entry(digest="d41d8cd98f00b204e9800998ecf8427e")),
    "a word for a digest": of(entry(digest="unknown")),
}

# Helm refuses the whole index for these. There is only one thing that they can mean.
READ_ONLY_HERE = {
    "a number as a version": Index(block(version="1.10")),
    "a number as an appVersion": Index(block("    appVersion: 2\n")),
    "an unknown field in YAML": Index(block("    size: 5\n")),
    "a repeated key in YAML": Index(block("    name: app\n")),
    "a date in another format": of(entry(created="1 May 2030")),
    "no apiVersion": Index(block().removeprefix("apiVersion: v1\n")),
    "no valid entry": of(entry(name=None)),
    "a newer entry without URLs": of(entry("2.0.0", urls=None), entry()),
}
