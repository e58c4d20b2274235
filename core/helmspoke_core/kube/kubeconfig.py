"""Finds and merges kubeconfig files as kubectl does, and selects one context from them."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, TypeVar

import yaml
from kubernetes.aio.config import incluster_config
from pydantic import (
    AfterValidator,
    ConfigDict,
    Field,
    ValidationError,
    ValidationInfo,
    model_validator,
)

from helmspoke_core.api.base import Json, OpenModel
from helmspoke_core.faults import UserError

MAX_FILE_BYTES = 16 * 2**20

_Loader: Any = type("_Loader", (getattr(yaml, "CSafeLoader", yaml.SafeLoader),), {})
# As in kubectl, a date without quotes is text.
_Loader.add_constructor("tag:yaml.org,2002:timestamp", yaml.SafeLoader.construct_yaml_str)


class Unusable(UserError):
    """A kubeconfig can't be used. The message is only the cause, and quotes no credential."""


def _beside_its_file(path: str, info: ValidationInfo) -> str:
    return str(info.context / path) if path and info.context else path


def _command_beside_its_file(command: str, info: ValidationInfo) -> str:
    """A command with no slash is looked for on PATH."""
    return _beside_its_file(command, info) if os.sep in command else command


def _one_line(text: str) -> str:
    if not text.isprintable():
        raise ValueError("it has a control character")
    return text


_HeaderValue = Annotated[str, AfterValidator(_one_line)]
_FilePath = Annotated[str, AfterValidator(_beside_its_file)]


class _Section(OpenModel):
    """A part of a kubeconfig. Its keys have hyphens, and a null is the same as no key."""

    model_config = ConfigDict(
        alias_generator=lambda name: name.replace("_", "-"), coerce_numbers_to_str=True
    )

    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, fields: Any) -> Any:
        if not isinstance(fields, dict):
            return fields
        return {key: value for key, value in fields.items() if value is not None}


S = TypeVar("S", bound=_Section)


class Extension(_Section):
    """Settings for another program, such as an exec plugin."""

    name: str
    extension: Any = None


class Cluster(_Section):
    """An API server, and how to reach and recognise it."""

    server: str = ""
    certificate_authority: _FilePath = ""
    certificate_authority_data: str = ""
    insecure_skip_tls_verify: bool = False
    tls_server_name: str = ""
    proxy_url: str = Field("", repr=False)
    disable_compression: bool = False
    extensions: tuple[Extension, ...] = ()


class Variable(_Section):
    """An environment variable for an exec plugin."""

    name: str
    value: str = Field("", repr=False)


class Exec(_Section):
    """An exec plugin: a program that prints credentials."""

    command: Annotated[str, AfterValidator(_command_beside_its_file)] = ""
    args: tuple[str, ...] = Field((), repr=False)
    env: tuple[Variable, ...] = ()
    api_version: str = Field("", alias="apiVersion")
    install_hint: str = Field("", alias="installHint")
    provide_cluster_info: bool = Field(False, alias="provideClusterInfo")
    interactive_mode: str = Field("", alias="interactiveMode")


class User(_Section):
    """The credentials to sign in with, and the user to impersonate then."""

    token: str = Field("", repr=False)
    token_file: _FilePath = Field("", alias="tokenFile")
    client_certificate: _FilePath = ""
    client_certificate_data: str = ""
    client_key: _FilePath = ""
    client_key_data: str = Field("", repr=False)
    username: str = ""
    password: str = Field("", repr=False)
    exec: Exec | None = None
    auth_provider: Json | None = Field(None, repr=False)
    as_user: _HeaderValue = Field("", alias="as")
    as_uid: _HeaderValue = ""
    as_groups: tuple[_HeaderValue, ...] = ()
    as_user_extra: dict[str, tuple[_HeaderValue, ...]] = Field(default_factory=dict)

    @property
    def has_certificate(self) -> bool:
        return bool(self.client_certificate or self.client_certificate_data)

    @property
    def impersonates_more_than_a_name(self) -> bool:
        return bool(self.as_uid or self.as_groups or self.as_user_extra)


class _ContextSection(_Section):
    cluster: str = ""
    user: str = ""
    namespace: str = ""


class _Entry(_Section):
    """An item of `clusters`, `users` or `contexts`. Its content is checked only if it is used."""

    name: str = ""
    cluster: Any = None
    user: Any = Field(None, repr=False)
    context: Any = None


class _File(_Section):
    current_context: str = ""
    clusters: tuple[_Entry, ...] = ()
    users: tuple[_Entry, ...] = ()
    contexts: tuple[_Entry, ...] = ()


@dataclass(frozen=True, slots=True)
class Context:
    """The cluster, user and namespace to work with. All its paths are absolute."""

    name: str | None
    """None: there is no kubeconfig, and this is the Pod's ServiceAccount."""
    cluster: Cluster
    user: User
    namespace: str


def kubeconfig_files(given: Path | str | None) -> list[Path]:
    """The files to merge: the given one, or else those of `KUBECONFIG`, or `~/.kube/config`."""
    named = str(given or os.environ.get("KUBECONFIG") or "~/.kube/config")
    names = [named] if given and Path(given).exists() else filter(None, named.split(os.pathsep))
    # Unlike `Path.expanduser`, this works for a user who has no home folder.
    return [Path(file).absolute() for file in map(os.path.expanduser, dict.fromkeys(names))]


def load_context(given: Path | str | None = None, name: str | None = None) -> Context:
    """The context `name`, or the current one. With no kubeconfig, a Pod uses its ServiceAccount.

    Of several files, the first that defines a name or a current context wins. Raises `Unusable`.
    """
    files = {path: file for path in kubeconfig_files(given) if (file := _read(path))}
    if not files:
        if given or name or not os.environ.get("KUBERNETES_SERVICE_HOST"):
            raise Unusable("it is missing or empty")
        return _context_of_pod()
    name = name or next(filter(None, (file.current_context for file in files.values())), "")
    if not name:
        raise Unusable("it has no current-context, so choose one with `kubectl config use-context`")
    context = _named(files, "context", name, _ContextSection)
    if context is None:
        raise Unusable(f"it has no context {name!r}")
    cluster = _named(files, "cluster", context.cluster, Cluster)
    if cluster is None or not cluster.server:
        raise Unusable(f"it has no server for the cluster {context.cluster!r} of context {name!r}")
    user = _named(files, "user", context.user, User) or User()
    if user.impersonates_more_than_a_name and not user.as_user:
        raise Unusable(f"the user {context.user!r} needs `as` beside its other as- fields")
    return Context(name, cluster, user, context.namespace or "default")


def _named(files: dict[Path, _File], kind: str, name: str, model: type[S]) -> S | None:
    """The first context, cluster or user that has `name`."""
    for path, file in files.items():
        for index, entry in enumerate(getattr(file, f"{kind}s")):
            if entry.name == name:
                return _checked(model, getattr(entry, kind) or {}, path, f"{kind}s", index, kind)
    return None


def _read(path: Path) -> _File | None:
    """A file's content, or None if it is missing or empty."""
    try:
        with path.open("rb") as file:
            text = file.read(MAX_FILE_BYTES + 1)
    except (FileNotFoundError, IsADirectoryError, NotADirectoryError):
        return None
    except OSError as error:
        raise Unusable(f"{path.name} can't be read ({error.strerror})") from None
    if len(text) > MAX_FILE_BYTES:
        raise Unusable(f"{path.name} is over {MAX_FILE_BYTES >> 20} MiB")
    document = first_document(text, path.name)
    return _checked(_File, document, path) if document else None


def _checked(model: type[S], content: object, path: Path, *place: str | int) -> S:
    """Validate `content`, which is at `place` in the file `path`."""
    try:
        return model.model_validate(content, context=path.parent)
    except ValidationError as error:
        field = ".".join(map(str, (*place, *error.errors()[0]["loc"]))) or "the top"
        raise Unusable(f"{path.name} is not laid out as a kubeconfig, at {field}") from None


def first_document(text: bytes, name: str) -> object:
    """Parse YAML or JSON that has credentials, so no error may quote it."""
    try:
        return next(filter(None, yaml.load_all(text, _Loader)), None)
    except (yaml.YAMLError, ValueError) as error:
        mark = getattr(error, "problem_mark", None)
        where = f", at line {mark.line + 1}" if mark else " in UTF-8 or UTF-16"
        raise Unusable(f"{name} is not valid YAML{where}") from None


def _context_of_pod() -> Context:
    host = os.environ["KUBERNETES_SERVICE_HOST"]
    port = os.environ.get("KUBERNETES_SERVICE_PORT") or "443"
    server = f"https://[{host}]:{port}" if ":" in host else f"https://{host}:{port}"
    cluster = Cluster(server=server, certificate_authority=incluster_config.SERVICE_CERT_FILENAME)
    user = User(token_file=incluster_config.SERVICE_TOKEN_FILENAME)
    return Context(None, cluster, user, "default")
