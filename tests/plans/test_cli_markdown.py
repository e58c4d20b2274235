"""A plan as a pull-request comment: nothing breaks out of it, and it always fits."""

import re

import pytest
from markdown_it import MarkdownIt

from helmspoke_cli.plan.views.markdown import MAX_BYTES, markdown
from tests.plans.cli_samples import (
    CHARTS,
    FLEET,
    PLANTED,
    RESTARTS,
    assert_harmless,
    changed,
    danger,
    field,
    group,
    hostile_plan,
    plan_of,
)

PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"])
BLOCKS = {"heading", "paragraph", "bullet_list", "list_item", "blockquote", "inline", "fence"}
OWN_WORDS = re.compile(r"([\w ,.:'-]|->)*", re.ASCII)
OPENING = re.compile(r"<details><summary>[\w ,]+</summary>\n")


def assert_contained(comment):
    """All text from a chart is code, in which no mention, link or markup has any effect."""
    assert len(comment.encode()) <= MAX_BYTES < 65_536
    assert_harmless(comment)
    html, inside = [], False
    for token in PARSER.parse(comment):
        if token.type == "html_block":
            html.append(token.content)
            inside = not inside
            continue
        assert re.sub("_(open|close)$", "", token.type) in BLOCKS
        if token.type == "fence":
            assert token.info == ("diff" if inside else "text")
        else:
            assert not inside
        for child in token.children or ():
            if child.type == "text":
                assert OWN_WORDS.fullmatch(child.content) and PLANTED not in child.content
            else:
                assert child.type in ("code_inline", "strong_open", "strong_close", "hardbreak")
    assert all(OPENING.fullmatch(each) for each in html[::2])
    assert html[1::2] == ["</details>\n"] * len(html[::2])
    assert max(map(len, re.findall("`+", comment)), default=0) <= 80  # GitHub's longest delimiter


def test_the_summary_and_the_dangers_are_visible_and_the_diff_is_folded():
    objects = [changed("Deployment", "web", field("spec.replicas", "2", "3"), field("a", "b: c"))]
    upgrade = group(
        "upgrade", "web", ("east", "west"), dangers=[RESTARTS], objects=objects, **CHARTS
    )

    assert (
        markdown(plan_of(upgrade, group("none", "db"), notes=["A note"]))
        == """\
### Plan: 2 releases to upgrade, 1 unchanged

#### Dangers

- **Restarts:** `the Pods of Deployment apps/web would restart`\\
  in 2 releases on 2 clusters: `apps/web-east`, `apps/web-west`

#### Upgrade: 2 clusters get this

- Clusters: `east`, `west`
- Releases: `apps/web-east`, `apps/web-west`
- Chart: `web@1.0.0` -> `web@1.1.0`

<details><summary>1 object to update</summary>

```diff
! Deployment apps/web would be updated
!   spec.replicas: 2 -> 3
-   a:
-     b: c
```

</details>

**Unchanged:** `apps/db` on `east`

#### Notes

- `A note`
"""
    )
    assert_contained(markdown(FLEET))


def test_no_text_of_a_chart_breaks_out():
    for seed in range(200):
        comment = markdown(hostile_plan(seed), in_full=seed % 2 == 0)

        assert_contained(comment)


def test_no_text_breaks_out_where_the_comment_is_cut():
    comments = [markdown(hostile_plan(seed, scale=12)) for seed in range(12)]

    for comment in comments:
        assert_contained(comment)
    assert sum("too large for a comment" in comment for comment in comments) >= 6


def config_map(name, lines):
    return changed(
        "ConfigMap", name, field("data.text", lines=[f"+{name} é{n}" for n in range(lines)])
    )


def test_large_diffs_share_the_room_and_small_ones_stay_whole():
    comment = markdown(
        plan_of(
            group("upgrade", "a", objects=[config_map("first", 9000), config_map("second", 9000)]),
            group("upgrade", "b", objects=[config_map("third", 9000), config_map("small", 20)]),
            group("upgrade", "c", objects=[config_map("last", 30)], dangers=[RESTARTS]),
            notes=["A note"],
        )
    )

    assert_contained(comment)
    kept = {name: comment.count(f" {name} é") for name in ("first", "second", "third")}
    assert (comment.count(" small é"), comment.count(" last é")) == (20, 30)
    assert kept["first"] == pytest.approx(kept["second"], rel=0.1)
    assert kept["third"] == pytest.approx(kept["first"] + kept["second"], rel=0.1)
    assert f"# {9000 - kept['third']} more lines did not fit" in comment
    assert RESTARTS.message in comment and "A note" in comment
    assert len(comment.encode()) > 0.9 * MAX_BYTES


def test_groups_are_left_out_before_dangers():
    def groups(number):
        for n in range(number):
            dangers = [danger("Hook", f"hook {n} would run"), danger("Deletes", f"Pod {n} is gone")]
            yield group("upgrade", f"web-{n}", dangers=dangers, objects=[config_map("a", 9)])

    many, too_many = (markdown(plan_of(*groups(number))) for number in (400, 900))

    assert (many.count("**Deletes:**"), many.count("**Hook:**")) == (400, 400)
    assert f"{400 - many.count('#### Upgrade')} more groups did not fit" in many
    assert too_many.count("**Deletes:**") == 900
    assert f"{900 - too_many.count('**Hook:**')} more dangers did not fit" in too_many
    assert_contained(many)
    assert_contained(too_many)


HUGE = "😀`\x00" * 30_000


@pytest.mark.parametrize(
    "plan",
    [
        plan_of(group("fail", HUGE, [HUGE], reason=HUGE, message=HUGE, notes=[HUGE])),
        plan_of(group("unknown", message="line\n" * 30_000)),
        plan_of(group("install", objects=[config_map(f"map-{n}", 1) for n in range(3000)])),
        plan_of(group("none", notes=[f"note {n}" for n in range(3000)])),
        plan_of(notes=[f"a longer note of the plan, number {n}" for n in range(3000)]),
        plan_of(group("upgrade", notes=[f"{n}" * 200 for n in range(300)]), group("install", "b")),
    ],
    ids=["words", "message", "objects", "unchanged", "notes", "heading"],
)
def test_whatever_is_too_large_is_cut_and_the_comment_says_so(plan):
    comment = markdown(plan)

    assert_contained(comment)
    assert "too large for a comment" in comment
    assert "did not fit" in comment or "[...]" in comment
    assert comment.count("\n#### ") >= sum(each.action != "none" for each in plan.groups)
