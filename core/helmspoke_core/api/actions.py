"""How a release is installed, upgraded, rolled back, tested, rendered and checked for drift."""

from typing import Annotated, ClassVar, Literal

from pydantic import Field

from helmspoke_core.api.base import Duration, Model, Name, Rule

CRDPolicy = Literal["Skip", "Create", "CreateReplace"]
ServerSideApply = Literal["enabled", "disabled", "auto"]

_TAKE_OWNERSHIP = "objects are not taken over unless you set takeOwnership: true"


class Strategy(Model):
    """What happens after an action fails."""

    name: Literal["RemediateOnFailure", "RetryOnFailure"]
    """`RemediateOnFailure` follows `remediation`. `RetryOnFailure` retries without end."""
    retry_interval: Duration | None = None
    """The time between retries under `RetryOnFailure`. Unset: 5m."""

    rules: ClassVar[tuple[Rule, ...]] = (
        Rule(
            "!has(self.retryInterval) || self.name == 'RetryOnFailure'",
            "retryInterval needs name: RetryOnFailure",
        ),
    )


class InstallRemediation(Model):
    """A bounded number of attempts, with an uninstall between them."""

    retries: int = 0
    """Attempts after the first. Negative: no limit."""
    remediate_last_failure: bool | None = None
    """Remediate the last failure too. Unset: on upgrade, true if `retries` is above 0."""
    ignore_test_failures: bool | None = None
    """Don't count a failed test as a failure. Unset: `test.ignoreFailures`."""


class UpgradeRemediation(InstallRemediation):
    """A bounded number of attempts, with a rollback or an uninstall between them."""

    strategy: Literal["rollback", "uninstall"] = "rollback"
    """How to remediate."""


class _Action(Model):
    timeout: Duration | None = None
    """The longest that each wait may take. Unset: the release's `timeout`."""
    disable_wait: bool = False
    """Don't wait for the objects."""
    disable_hooks: bool = False
    """Don't run the chart's hooks."""


class _Apply(_Action):
    disable_wait_for_jobs: bool = False
    """Don't wait for Jobs to complete."""


class _Render(_Apply):
    disable_open_api_validation: bool | None = Field(None, alias="disableOpenAPIValidation")
    """Skip Helm's client-side check of the manifest. Unset: skip it under server-side apply."""
    disable_schema_validation: bool = False
    """Don't check values against the chart's `values.schema.json`."""
    take_ownership: bool = False
    """Take over existing objects that Helm doesn't manage for this release."""
    crds: CRDPolicy = "Create"
    """For the chart's `crds/`: leave them, add the missing ones, or also update the others."""
    strategy: Strategy | None = None
    """What happens after a failure."""


class Install(_Render):
    """Options of `helm install`."""

    create_namespace: bool = False
    """Create the target namespace if it is missing. It is deleted only if the chart has it too."""
    replace: bool = False
    """Reuse the name of an uninstalled release whose history was kept. This is always done."""
    server_side_apply: bool = True
    """Use server-side apply."""
    remediation: InstallRemediation | None = None
    """Unset: retry without end, and never uninstall."""

    refused: ClassVar[dict[str, str]] = {
        "disableTakeOwnership": _TAKE_OWNERSHIP,
        "skipCRDs": "use crds: Skip",
    }


class _Update(Model):
    server_side_apply: ServerSideApply = "auto"
    """Whether to use server-side apply. `auto`: as the previous Helm revision did."""
    force: bool = False
    """Replace objects instead of patching them. No effect under server-side apply."""
    cleanup_on_fail: bool = False
    """On failure, delete the objects that this action created."""


class Upgrade(_Render, _Update):
    """Options of `helm upgrade`."""

    remediation: UpgradeRemediation | None = None
    """Unset: retry without end, and never roll back."""

    refused: ClassVar[dict[str, str]] = {
        "disableTakeOwnership": _TAKE_OWNERSHIP,
        "preserveValues": "put the values to keep in values, valuesFrom or valuesRef",
        "chartNameChangeStrategy": (
            "a renamed chart upgrades in place; to reinstall, delete and recreate the release"
        ),
    }


class Rollback(_Apply, _Update):
    """Options of `helm rollback`."""

    refused: ClassVar[dict[str, str]] = {
        "recreate": "put a checksum annotation on the chart's pod template"
    }


class Uninstall(_Action):
    """Options of `helm uninstall`."""

    keep_history: bool = False
    """Keep Helm's records of the release."""
    deletion_propagation: Literal["background", "foreground", "orphan"] = "background"
    """How the deletion reaches the objects' dependents."""


class TestFilter(Model):
    """A test hook to run, or to leave out."""

    name: Name
    """The hook's name."""
    exclude: bool = False
    """Leave it out. Exclusion wins."""


class Test(Model):
    """Options of `helm test`."""

    enable: bool = False
    """Run the chart's tests once for each Helm revision."""
    timeout: Duration | None = None
    """The longest that each test may take. Unset: the release's `timeout`."""
    ignore_failures: bool = False
    """A failed test leaves the release Ready."""
    filters: tuple[TestFilter, ...] = ()
    """Which tests to run. Unset: all."""


class WaitStrategy(Model):
    """How an action judges that objects are ready."""

    name: Literal["poller", "legacy"] = "poller"
    """`poller`: by kstatus, for any kind. `legacy`: Helm 3's checks."""


class Selector(Model):
    """Picks objects. The first five fields are regular expressions that must match in full."""

    group: str = ""
    """The API group."""
    version: str = ""
    """The API version."""
    kind: str = ""
    """The kind."""
    name: str = ""
    """The name."""
    namespace: str = ""
    """The namespace."""
    label_selector: str = ""
    """A label selector, as kubectl takes it."""
    annotation_selector: str = ""
    """A selector of the same syntax, applied to annotations."""


class DriftIgnore(Model):
    """Fields that may differ from the manifest."""

    paths: tuple[Annotated[str, Field(pattern=r"^(/.*)?$")], ...]
    """JSON pointers, such as `/spec/replicas`. An empty one is the whole object."""
    target: Selector | None = None
    """Unset: every object."""


class DriftDetection(Model):
    """Compare live objects with the deployed manifest, at each `interval`."""

    mode: Literal["disabled", "warn", "enabled"] = "disabled"
    """`warn` reports drift; `enabled` also repairs it."""
    ignore: tuple[DriftIgnore, ...] = ()
    """Differences that don't count as drift."""


class Patch(Model):
    """A kustomize patch."""

    patch: str
    """A strategic-merge or JSON 6902 patch, as YAML text."""
    target: Selector | None = None
    """The objects to patch."""


class Image(Model):
    """A kustomize image replacement."""

    name: str
    """The image to replace, without a tag."""
    new_name: str = ""
    """Its new name."""
    new_tag: str = ""
    """Its new tag."""
    digest: str = ""
    """Its digest, which wins over the tag."""


class Kustomize(Model):
    """One run of kustomize."""

    patches: tuple[Patch, ...] = ()
    """Patches, in order."""
    images: tuple[Image, ...] = ()
    """Image replacements."""


class PostRenderer(Model):
    """A change to the rendered manifest, hooks included."""

    kustomize: Kustomize | None = None
    """Patches and images."""


class CommonMetadata(Model):
    """Metadata for every object, set after `postRenderers`. Pod templates are left alone."""

    labels: dict[str, str] = Field(default_factory=dict)
    """Labels."""
    annotations: dict[str, str] = Field(default_factory=dict)
    """Annotations."""
