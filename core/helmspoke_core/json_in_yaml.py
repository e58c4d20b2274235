"""Makes JSON safe for a reader that parses it as YAML, as Helm and a server-side apply do."""

import re

# YAML forbids these characters, or reads them as line breaks. Others must not be escaped, because
# YAML doesn't know surrogate pairs.
_UNSAFE = re.compile("[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff\ud800-\udfff]")


def escape_for_yaml(text: str) -> str:
    """`text` is JSON that was written with `ensure_ascii=False`."""
    return _UNSAFE.sub(lambda found: f"\\u{ord(found[0]):04x}", text)
