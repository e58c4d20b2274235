"""The settings of `helmspoke ui`. Each field is a flag and an environment variable."""

from dataclasses import dataclass, field
from datetime import timedelta
from pathlib import Path


@dataclass(frozen=True, kw_only=True)
class TeamSettings:
    """The settings of a console that a team shares. `oidc_issuer` turns that on."""

    oidc_issuer: str = ""
    """The URL of an OpenID Connect provider. Users then sign in there, and are impersonated."""
    oidc_client_id: str = ""
    """The console's client ID at the provider."""
    oidc_client_secret_file: Path | None = None
    """A file with the client's secret. Unset: it is a public client."""
    oidc_ca_file: Path | None = None
    """A PEM file with the provider's CA. Unset: the system's CAs."""
    oidc_scopes: tuple[str, ...] = ()
    """What to ask for besides openid. Unset: email, profile, and groups if the provider has it."""
    oidc_username_claim: str = "email"
    """The claim of the ID token that names the user."""
    oidc_username_prefix: str = "oidc:"
    """What comes before each user's name in Kubernetes. `-` for nothing."""
    oidc_groups_claim: str = "groups"
    """The claim of the ID token that lists the user's groups."""
    oidc_groups_prefix: str = "oidc:"
    """What comes before each group's name in Kubernetes. `-` for nothing."""
    oidc_groups: tuple[str, ...] = ()
    """The only groups to impersonate, each with its prefix. Unset: all of a user's."""
    public_url: str = ""
    """With OIDC: the address that users open, such as https://helmspoke.example.com."""
    session_lifetime: timedelta = timedelta(hours=8)
    """With OIDC: how long after signing in a user must do so again."""


@dataclass(frozen=True, kw_only=True)
class ConsoleSettings:
    """The console's settings. A field's docstring is the help text of its flag."""

    listen: str = ""
    """HOST:PORT to serve on. Unset: 127.0.0.1:4356, or a free port if that one is taken."""
    no_open: bool = False
    """Only print the address, and open no browser."""
    kubeconfig: Path | None = None
    """The hub's kubeconfig. Unset: as kubectl."""
    context: str | None = None
    """The kubeconfig's context."""
    namespaces: tuple[str, ...] = field(default=(), metadata={"flags": ("--namespace", "-n")})
    """The namespaces to show. Unset: all that you may read."""
    all_namespaces: bool = field(default=False, metadata={"flags": ("--all-namespaces", "-A")})
    """Every namespace that you may read, whatever --namespace says."""
    team: TeamSettings = field(default_factory=TeamSettings)
