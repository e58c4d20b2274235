"""Plans for the tests of the views."""

import random
import re
from typing import get_args

from helmspoke_cli.plan.result import merge
from helmspoke_core.api.plan import (
    CHANGING_ACTIONS,
    Danger,
    DangerKind,
    FieldChange,
    ObjectChange,
    PlanAction,
    PlanGroup,
    PlanStatus,
    PlanSummary,
)


def group(action, name="web", clusters=("east",), namespace="apps", **fields):
    """The children of a set `name`, or one release if there is one cluster."""
    names = [f"{name}-{cluster}" for cluster in clusters] if clusters[1:] else [name]
    members = {"count": len(names), "releases": [f"{namespace}/{each}" for each in names]}
    return PlanGroup(action=action, clusters=clusters, **(members | fields))


def answer(*groups, notes=()):
    def total(*actions):
        return sum(each.count for each in groups if each.action in actions)

    summary = PlanSummary(
        changed=total(*CHANGING_ACTIONS),
        unchanged=total("none"),
        failed=total("fail"),
        unknown=total("unknown"),
    )
    return PlanStatus(summary=summary, groups=groups, notes=notes)


def plan_of(*groups, notes=()):
    return merge([answer(*groups, notes=notes)])


def field(path, before=None, after=None, **more):
    change = "add" if after and not before else "remove" if before and not after else "change"
    return FieldChange(path=path, change=change, before=before, after=after, **more)


def changed(kind, name, *fields, action="update", **more):
    return ObjectChange(
        action=action, kind=kind, namespace="apps", name=name, fields=fields, **more
    )


def danger(kind, message):
    return Danger(kind=kind, message=message)


LABEL = 'metadata.labels["helm.sh/chart"]'
RESTARTS = danger("Restarts", "the Pods of Deployment apps/web would restart")
CHARTS = {"chart_before": "web@1.0.0", "chart_after": "web@1.1.0"}

FLEET = plan_of(
    group("none", "dns", ("east", "west")),
    group(
        "upgrade",
        clusters=("north", "south"),
        dangers=[
            danger("DeletesData", "PersistentVolumeClaim apps/data would be deleted"),
            RESTARTS,
        ],
        objects=[changed("PersistentVolumeClaim", "data", action="delete")],
        cut=12,
        **CHARTS,
    ),
    group(
        "upgrade",
        clusters=[f"edge-{number:03}" for number in range(197)],
        dangers=[RESTARTS],
        objects=[
            changed("Service", "web", folded=[LABEL]),
            changed(
                "Deployment",
                "web",
                field("spec.replicas", "2", "3"),
                field("spec.template.spec.containers[web].env[ZONE]", None, "name: ZONE\nvalue: a"),
                field("spec.strategy", "type: Recreate"),
                folded=[LABEL, 'spec.template.metadata.annotations["checksum/config"]'],
            ),
            changed(
                "ConfigMap",
                "web",
                field(
                    "data.config", lines=[" [a]", "-host=old", "+host=${cluster.name}", "@", "+x"]
                ),
                cut=2,
            ),
            changed(
                "Secret",
                "web",
                field("data.password", "(sensitive)", "(sensitive)"),
                field("data.salt", note="differs on every render"),
            ),
            changed("ServiceAccount", "web", folded=[LABEL]),
        ],
        **CHARTS,
    ),
    group("upgrade", "cache", chart_before="redis@7.0.0", chart_after="redis@7.0.0"),
    group("unknown", "far", ("moon",), reason="ClusterOffline", message="moon is offline"),
    group("fail", "db", reason="UpgradeFailed", message="the template fails:\n  size is required"),
    notes=["A plan doesn't cover these objects in the files: 1 Role"],
)


PLANTED = "PLANTED"
"""Every piece of text in a hostile plan has this word."""

_PIECES = (
    *("`", "``", "```", "`" * 15, "`" * 90, "`" * 300, "~~~", "\n```\n", "\n~~~\n", "\\", "\\`"),
    *("</details>", "</summary>", "<!--", "<img src=x>", "<script>", "</code>", "&lt;", "&#64;a"),
    *("@octocat", "#12", "org/repo#1", "[a](http://a.test)", "![a][b]", "http://a.test", ":tada:"),
    *("|", "\n|-|-|\n", "**", "_", "$$", "\n# ", "\n> ", "\n- ", "\n---\n", "\n[b]: /url\n"),
    *("\n", "\n\n", "\r", "\r\n", "\t", " ", "    ", "\x00", "\x85", "\u2028", "\xa0", "😀"),
    *("\x1b[2J", "\x1b]0;title\x07", "\x9b31m", "\x7f", "\u202e", "\u2066", "\u200b"),
    *("::error::", "\n::stop-commands::x", "\n  ::add-mask::", "##[error]", "##vso[task.x]", "##"),
    *("[", ":"),
)


def hostile_plan(seed, scale=3):
    """A plan in which all text tries to break out. It has up to `scale` of each thing."""
    rng = random.Random(seed)

    def text():
        pieces = [*rng.choices(_PIECES, k=rng.randrange(6)), PLANTED]
        rng.shuffle(pieces)
        return "".join(pieces)

    def maybe():
        return rng.choice([text(), ""])

    def some(make):
        return [make() for _ in range(rng.randint(0, scale))]

    def a_field():
        lines = some(lambda: rng.choice(["+", "-", " ", "@", ""]) + text()) * rng.randrange(2)
        return field(text(), maybe() or None, maybe() or None, lines=lines, note=maybe())

    def an_object():
        return ObjectChange(
            action=rng.choice(["create", "update", "delete"]),
            **{name: text() for name in ("kind", "namespace", "name")},
            fields=some(a_field),
            folded=some(text),
            cut=rng.randrange(2),
        )

    def a_group():
        releases = some(text)
        return PlanGroup(
            action=rng.choice(get_args(PlanAction)),
            **{name: maybe() for name in ("reason", "message", "chart_before", "chart_after")},
            dangers=some(lambda: danger(rng.choice(get_args(DangerKind)), text())),
            objects=some(an_object),
            notes=some(text),
            count=len(releases) + rng.randrange(2),
            clusters=some(text),
            releases=releases,
        )

    return plan_of(a_group(), *some(a_group), notes=some(text))


def assert_harmless(output):
    """The output has no control character, and nothing that a CI system would obey."""
    assert output.replace("\n", "").isprintable()
    assert not re.search(r"^\s*::|##\w*\[", output, re.MULTILINE)
