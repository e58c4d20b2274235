"""How a source is reached: credentials, proxies and HTTP."""
