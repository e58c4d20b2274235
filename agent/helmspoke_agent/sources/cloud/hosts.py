"""The hosts that may get each cloud's tokens.

Each pattern must match the whole name. A domain alone is not enough: anyone can rent a machine
whose name ends in `amazonaws.com`.
"""

import re
from dataclasses import dataclass

from yarl import URL

from helmspoke_agent.sources.errors import printable, refused
from helmspoke_agent.sources.network.urls import parse_url
from helmspoke_core.api.sources import BucketSpec

AWS_REGION = r"[a-z]{2,4}(?:-[a-z]+){1,2}-[0-9]{1,2}"
_REGION = rf"(?P<region>{AWS_REGION})"
_AWS = (
    r"(?:amazonaws\.(?:com|com\.cn|eu)|c2s\.ic\.gov|sc2s\.sgov\.gov|cloud\.adc-e\.uk"
    r"|csp\.hci\.ic\.gov)"
)
_LABEL = r"[a-z0-9][-a-z0-9]*"


@dataclass(frozen=True, slots=True)
class Hosts:
    """The names under which a cloud runs one of its services."""

    service: str
    example: str
    pattern: str

    def has(self, url: URL) -> bool:
        """Whether the URL leads to one of them, over HTTPS and on the usual port."""
        is_secure = (url.scheme, url.port) == ("https", 443)
        return is_secure and bool(re.fullmatch(self.pattern, url.raw_host or ""))

    def check(self, url: URL) -> None:
        if not self.has(url):
            address = printable(f"{url.scheme}://{url.host_port_subcomponent}")
            raise refused(
                f"{address} is not {self.service}, so it gets no token: the address must be like "
                f"{self.example}, over HTTPS and with no port. For any other, remove provider and "
                "use secretRef"
            )

    def region(self, url: URL) -> str:
        """The region of AWS that the host names, if it names one."""
        found = re.fullmatch(self.pattern, url.raw_host or "")
        return (found and found["region"]) or ""


PUBLIC_ECR = "public.ecr.aws"
ECR = Hosts(
    "Amazon ECR",
    "ACCOUNT.dkr.ecr.REGION.amazonaws.com",
    rf"[0-9]{{12}}\.dkr[.-]ecr(?:-fips)?\.{_REGION}\.(?:{_AWS}|on\.aws)|public\.ecr\.aws",
)
S3 = Hosts(
    "Amazon S3",
    "s3.REGION.amazonaws.com",
    rf"(?:{_LABEL}\.){{0,3}}s3(?:-fips|-accelerate)?(?:\.dualstack)?"
    rf"(?:[.-]{_REGION}(?:\.vpce)?)?\.{_AWS}",
)
CODECOMMIT = Hosts(
    "AWS CodeCommit",
    "git-codecommit.REGION.amazonaws.com",
    rf"git-codecommit(?:-fips)?\.{_REGION}\.{_AWS}",
)
ACR = Hosts(
    "Azure Container Registry", "NAME.azurecr.io", rf"(?:{_LABEL}\.)+azurecr\.(?:io|cn|de|us)"
)
AZURE_BLOB = Hosts(
    "Azure Blob Storage",
    "ACCOUNT.blob.core.windows.net",
    rf"{_LABEL}(?:\.privatelink)?\.blob\.core\.(?:windows\.net|chinacloudapi\.cn|usgovcloudapi\.net)"
    rf"|{_LABEL}\.z[0-9]{{1,2}}\.blob\.storage\.azure\.net",
)
AZURE_DEVOPS = Hosts(
    "Azure DevOps", "dev.azure.com", rf"dev\.azure\.com|{_LABEL}\.visualstudio\.com"
)
ENTRA = Hosts(
    "Microsoft Entra ID",
    "login.microsoftonline.com",
    r"login\.(?:microsoftonline\.(?:com|us)|chinacloudapi\.cn|partner\.microsoftonline\.cn)",
)
GOOGLE_REGISTRY = Hosts(
    "Google Artifact Registry",
    "LOCATION-docker.pkg.dev",
    rf"(?:{_LABEL}\.)?gcr\.io|{_LABEL}-docker\.pkg\.dev|docker\.s3nsregistry\.fr",
)
GCS = Hosts(
    "Google Cloud Storage",
    "storage.googleapis.com",
    rf"storage(?:\.{_LABEL}\.rep)?\.googleapis\.com",
)


def bucket_endpoint(spec: BucketSpec) -> URL:
    """A bucket's endpoint as a URL. That of Azure or Google may already be written as one."""
    if "://" in spec.endpoint:
        url = parse_url(spec.endpoint, *(("https", "http") if spec.insecure else ("https",)))
    else:
        url = parse_url(
            f"{'http' if spec.insecure else 'https'}://{spec.endpoint}", "https", "http"
        )
    if url.user is not None or url.password is not None:
        raise refused("endpoint must hold no login: put that in the Secret of secretRef")
    return url
