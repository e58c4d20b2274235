"""Writes every generated file. With --check, fails if one is out of date instead."""

import sys

from generated import (
    ROOT,
    api_reference,
    cli_reference,
    crds,
    dashboard,
    plain,
    protocol,
    reasons,
    schemas,
)

GENERATORS = (protocol, crds, schemas, dashboard, plain, api_reference, cli_reference, reasons)


def main(check: bool) -> None:
    stale = []
    for generator in GENERATORS:
        for path, text in generator.files():
            if path.exists() and path.read_text() == text:
                continue
            stale.append(str(path.relative_to(ROOT)))
            if not check:
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text(text)
    if check and stale:
        sys.exit(f"Out of date: {', '.join(stale)}. Run `make generate`.")


if __name__ == "__main__":
    main(check="--check" in sys.argv)
