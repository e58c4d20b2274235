"""Sources: descriptions of where charts and values are. Agents, not the hub, fetch them."""

from typing import Annotated, ClassVar, Literal

from pydantic import Field
from pydantic.alias_generators import to_snake

from helmspoke_core.api.base import Duration, Model, Name, Namespace, Rule
from helmspoke_core.api.kinds import Key

Location = Literal["Hub", "Target"]
SourceKind = Literal["GitRepository", "OCIRepository", "HelmRepository", "Bucket"]
Text = Annotated[str, Field(min_length=1, max_length=2048)]

SECRET_FIELDS = {
    "auth": ("secretRef",),
    "cert": ("certSecretRef",),
    "proxy": ("proxySecretRef",),
    "verify": ("verify", "secretRef"),
}
"""For each role of a Secret, the path of the field in a source's spec that names it."""
_SECRET_ATTRIBUTES = {role: tuple(map(to_snake, path)) for role, path in SECRET_FIELDS.items()}

BRANCH_OR_TAG = "refs/*/"
"""Begins a `ref.name` that means the branch of that name, or else the tag."""

_NO_IGNORE = "every file is available; a chart's own .helmignore applies"

Provider = Annotated[str, Field(max_length=32)]
GENERIC = "generic"
"""The provider of a source that uses no cloud identity."""
_IS_GENERIC = "(!has(self.provider) || self.provider == 'generic')"
_CLOUD_PROVIDERS = Rule(
    "!has(self.provider) || self.provider in ['generic', 'aws', 'azure', 'gcp']",
    "provider must be generic, aws, azure or gcp: for any other service, use secretRef",
)


class Reference(Model):
    """An object on the hub that a release names."""

    name: Name
    """Its name."""
    namespace: Namespace | None = None
    """Another namespace, if the object's annotation `helmspoke.io/share-with` allows it."""

    def key(self, default_namespace: str) -> Key:
        return Key(self.namespace or default_namespace, self.name)


class SecretRef(Model):
    """A Secret that holds a credential."""

    name: Name
    """The Secret's name."""
    location: Location = "Hub"
    """`Hub`: in the source's namespace on the hub. `Target`: in the release's target namespace."""


class _SourceSpec(Model):
    interval: Duration = "1m"
    """How often an agent polls for a newer revision."""
    timeout: Duration = "60s"
    """The longest that one lookup or download may take."""
    suspend: bool = False
    """Stop polling for newer revisions. Releases stay on the revisions that they have."""
    secret_ref: SecretRef | None = None
    """Credentials for the source."""
    cert_secret_ref: SecretRef | None = None
    """A private CA (`ca.crt`) and a client certificate (`tls.crt`, `tls.key`)."""
    proxy_secret_ref: SecretRef | None = None
    """A proxy: `address`, and optionally `username` and `password`."""
    provider: Provider = GENERIC
    """`aws`, `azure` or `gcp`: log in with an identity in that cloud."""

    def secret_refs(self) -> dict[str, SecretRef]:
        """The Secrets that this source needs, by role: `auth`, `cert`, `proxy` or `verify`."""
        refs = {}
        for role, path in _SECRET_ATTRIBUTES.items():
            found: object = self
            for attribute in path:
                found = getattr(found, attribute, None)
            if isinstance(found, SecretRef):
                refs[role] = found
        return refs


class GitRef(Model):
    """Which commit to use. The first that is set wins: commit, name, tag, semver, branch."""

    branch: Text | None = None
    """A branch."""
    tag: Text | None = None
    """A tag."""
    semver: Text | None = None
    """A version range. The highest tag in it is used."""
    name: Text | None = None
    """A full ref, such as `refs/pull/7/head`."""
    commit: Text | None = None
    """A full commit hash."""


class GitVerification(Model):
    """Require a signature by a trusted key."""

    mode: Literal["head", "HEAD", "Tag", "TagAndHEAD"] = "HEAD"
    """What must be signed: the commit, the tag, or both."""
    secret_ref: SecretRef
    """Public keys: SSH under `*.sshpub`, PGP under any other name."""


class GitRepositorySpec(_SourceSpec):
    """A Git repository that holds charts, values files or manifests."""

    url: Annotated[str, Field(max_length=2048, pattern=r"^(http|https|ssh)://.+$")]
    """An `http://`, `https://` or `ssh://` address."""
    ref: GitRef | None = None
    """Unset: the remote's default branch."""
    recurse_submodules: bool = False
    """Fetch submodules too."""
    sparse_checkout: tuple[Text, ...] = ()
    """Check out only these folders."""
    verify: GitVerification | None = None
    """Require a signed commit or tag."""
    provider: Provider = GENERIC
    """`github`: log in as the GitHub App in `secretRef`. `aws` (CodeCommit) or `azure` (Azure
    DevOps): log in with an identity in that cloud."""
    service_account_name: Name | None = None
    """A ServiceAccount in the release's target namespace, whose cloud identity is used."""

    rules: ClassVar[tuple[Rule, ...]] = (
        Rule(
            "!has(self.provider) || self.provider in ['generic', 'aws', 'azure', 'github']",
            "provider must be generic, aws, azure or github: for any other service, use secretRef",
        ),
        Rule(
            "!has(self.provider) || self.provider != 'github' || has(self.secretRef)",
            "provider github needs secretRef, with the App's ID and private key",
        ),
        Rule(
            "!has(self.serviceAccountName) || "
            "(has(self.provider) && self.provider in ['aws', 'azure'])",
            "serviceAccountName needs provider aws or azure: otherwise use secretRef",
        ),
    )
    refused: ClassVar[dict[str, str]] = {
        "include": "use recurseSubmodules, or one valuesRef entry for each repository",
        "ignore": f"use sparseCheckout; otherwise {_NO_IGNORE}",
    }


class OCIRef(Model):
    """Which manifest to use. The first that is set wins: digest, semver, tag."""

    digest: Text | None = None
    """A manifest digest, `sha256:...`."""
    semver: Text | None = None
    """A version range. The highest tag in it is used."""
    semver_filter: Text | None = None
    """A regular expression that narrows the tags before `semver` is applied."""
    tag: Text | None = None
    """A tag."""


class LayerSelector(Model):
    """Which layer of an artifact to use."""

    media_type: Text | None = None
    """The first layer of this type is used."""
    operation: Literal["extract", "copy"] | None = None
    """`extract` unpacks a tar+gzip layer; `copy` keeps a layer with a title as one file."""


class CosignVerification(Model):
    """Require a cosign signature by a trusted key."""

    provider: Annotated[str, Field(max_length=32)] = "cosign"
    """Only `cosign`."""
    secret_ref: SecretRef | None = None
    """Public keys under `*.pub`. Any one may have signed."""

    rules: ClassVar[tuple[Rule, ...]] = (
        Rule(
            "!has(self.provider) || self.provider == 'cosign'",
            "provider must be cosign: sign with a cosign key and name it in secretRef",
        ),
        Rule(
            "has(self.secretRef)",
            "keyless verification is not supported: name a cosign public key in secretRef",
        ),
    )
    refused: ClassVar[dict[str, str]] = {
        "matchOIDCIdentity": "name a cosign public key in secretRef",
        "trustedRootSecretRef": "name a cosign public key in secretRef",
    }


class OCIRepositorySpec(_SourceSpec):
    """An OCI artifact that holds a chart, values files or manifests."""

    url: Annotated[str, Field(max_length=2048, pattern=r"^oci://.+$")]
    """`oci://host/repository`, with no tag."""
    ref: OCIRef | None = None
    """Unset: the tag `latest`."""
    layer_selector: LayerSelector | None = None
    """Unset: the chart's layer, or else every layer that holds files."""
    insecure: bool = False
    """Use plain HTTP."""
    verify: CosignVerification | None = None
    """Require a signature."""
    service_account_name: Name | None = None
    """A ServiceAccount in the release's target namespace, whose cloud identity is used. With the
    provider `generic`, its `imagePullSecrets` are used."""

    rules: ClassVar[tuple[Rule, ...]] = (_CLOUD_PROVIDERS,)
    refused: ClassVar[dict[str, str]] = {"ignore": _NO_IGNORE}


class HelmRepositorySpec(_SourceSpec):
    """A Helm chart repository: an `index.yaml` over HTTP, or a path in an OCI registry."""

    url: Annotated[str, Field(max_length=2048, pattern=r"^(http|https|oci)://.+$")]
    """An `http://`, `https://` or `oci://` address."""
    type: Literal["default", "oci"] = "default"
    """`oci` for a registry. An `oci://` URL implies it."""
    pass_credentials: bool = False
    """Send the credentials to other hosts that the index names, too."""
    insecure: bool = False
    """Use plain HTTP with a registry."""
    ignore_digests: bool = False
    """Accept a chart whose digest in `index.yaml` is wrong."""

    rules: ClassVar[tuple[Rule, ...]] = (
        _CLOUD_PROVIDERS,
        Rule(
            f"{_IS_GENERIC} || self.url.startsWith('oci://')",
            "a provider needs an oci:// URL: for an index.yaml, use secretRef",
        ),
    )
    refused: ClassVar[dict[str, str]] = {
        "accessFrom": "list the namespaces in the annotation helmspoke.io/share-with"
    }


class BucketSpec(_SourceSpec):
    """A bucket of charts, values files or manifests: S3-compatible, Azure Blob or Google's."""

    bucket_name: Text
    """The bucket, or Azure's container."""
    endpoint: Text
    """The service's `host` or `host:port`. For Azure: `https://ACCOUNT.blob.core.windows.net`."""
    region: Text | None = None
    """The bucket's region."""
    prefix: Text | None = None
    """Use only the objects whose keys start with this."""
    insecure: bool = False
    """Use plain HTTP."""
    service_account_name: Name | None = None
    """A ServiceAccount in the release's target namespace, whose cloud identity is used."""

    rules: ClassVar[tuple[Rule, ...]] = (
        _CLOUD_PROVIDERS,
        Rule(
            f"!has(self.serviceAccountName) || !({_IS_GENERIC} || has(self.secretRef))",
            "serviceAccountName needs provider aws, azure or gcp, and no secretRef",
        ),
    )
    refused: ClassVar[dict[str, str]] = {
        "ignore": f"use prefix; otherwise {_NO_IGNORE}",
        "sts": "use provider: aws for a role in AWS, or else secretRef",
    }


SourceSpec = GitRepositorySpec | OCIRepositorySpec | HelmRepositorySpec | BucketSpec

SOURCE_SPECS: dict[SourceKind, type[SourceSpec]] = {
    "GitRepository": GitRepositorySpec,
    "OCIRepository": OCIRepositorySpec,
    "HelmRepository": HelmRepositorySpec,
    "Bucket": BucketSpec,
}
