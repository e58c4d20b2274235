"""The address of each page, so that no template builds one from an object's text."""

from yarl import URL

from helmspoke_core.api.kinds import HELM_RELEASE, HELM_RELEASE_SET, TARGET_CLUSTER, Ref

_FOLDERS = {
    HELM_RELEASE.name: "releases",
    HELM_RELEASE_SET.name: "sets",
    TARGET_CLUSTER.name: "clusters",
}


def address(path: str, /, **query: object) -> str:
    """A path with a query, which leaves out what is empty."""
    return str(URL(path).with_query({name: str(value) for name, value in query.items() if value}))


def address_of(ref: Ref, *below: str, **query: object) -> str:
    """The page of an object, such as `/sets/shop/web`, or what is `below` it, such as an action."""
    folder = [_FOLDERS[ref.kind]] if ref.kind in _FOLDERS else ["sources", ref.kind.lower()]
    return address(str(URL("/").joinpath(*folder, *filter(None, ref.key), *below)), **query)


def changed(url: URL, /, **query: object) -> str:
    """The address of the same page with another query. That starts at its first rows again."""
    kept = {name: value for name, value in url.query.items() if name not in ("token", "page")}
    return address(url.path, **{**kept, **query})
