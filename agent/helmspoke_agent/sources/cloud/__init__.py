"""Gets the short-lived token with which a source's `provider` logs in.

`sign_in` is the entry point. It checks the source's address against `hosts` before anything else.
The modules `aws`, `azure` and `gcp` import their vendors' libraries, which are large, so each is
imported only when a source needs it.
"""

import logging

# Their warnings quote what a token service answered, in threads where nothing redacts the log.
for _library in ("azure", "botocore", "google.auth", "google.oauth2", "msal"):
    logging.getLogger(_library).setLevel(logging.CRITICAL)
