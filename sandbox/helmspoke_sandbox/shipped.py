"""Locates the manifests and examples: inside the package in a wheel, or else in the checkout."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent
_ROOT = _PACKAGE / "data" if (_PACKAGE / "data").is_dir() else _PACKAGE.parents[1]

MANIFESTS = _ROOT / "manifests"
EXAMPLES = _ROOT / "examples"
