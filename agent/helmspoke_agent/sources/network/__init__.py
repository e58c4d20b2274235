"""How the agent reaches a source: URLs, credentials, proxies and HTTP."""
