"""A chart sees the same generated values through Helmspoke as through Helm alone."""

import copy
import json

import pytest

from helmspoke_core.faults import Fault
from helmspoke_helm.values import TargetPathValue, compose, parse_values
from helmspoke_helm.versions import Range, Version, highest
from tests.values import generate
from tests.values.helm import HelmRefused, exactly


def partition(cases, attempt):
    """The results of the cases that we accept, and the messages of those that we refuse."""
    accepted, refused = {}, {}
    for case in cases:
        try:
            accepted[case] = attempt(case)
        except Fault as fault:
            refused[case] = fault.message
    return accepted, refused


def assert_same(seen, expected, inputs):
    assert seen.keys() == expected.keys()
    for name in expected:
        assert exactly(seen[name]) == exactly(expected[name]), inputs[name]


def test_values_files_reach_the_chart_as_helm_reads_them(helm, rng, scale):
    for _ in range(scale):
        files = {f"f{n}": generate.ValuesFile(rng).write(f"f{n}") for n in range(400)}
        layers, refused = partition(files, lambda name, files=files: parse_values(files[name], "f"))
        assert len(layers) > 350
        composed = compose(list(layers.values()), [])
        direct = helm.sees(*(files[name] for name in layers))
        assert_same(composed.tree, direct, files)
        assert_same(helm.sees_composed(composed), direct, files)
        # Helm overlooks an impossible key in a value that a duplicate key replaces.
        for name in [name for name in refused if "a key can't" not in refused[name]][:3]:
            with pytest.raises(HelmRefused, match="failed to parse"):
                helm.sees(files[name])


def test_words_that_look_like_numbers_are_read_as_helm_reads_them(helm, rng, scale):
    for _ in range(scale):
        words = {f"w{n}": generate.number_like(rng) for n in range(3000)}
        lines = [f"{name}:\n  value: {word}\n" for name, word in words.items()]
        keyed = [f"{name}:\n  {word}: key\n" for name, word in words.items()]
        usable, _ = partition(keyed, lambda line: parse_values(line.encode(), "f"))
        assert len(usable) > 2900
        file = "".join([*lines, "---\n", *usable]).encode()
        assert_same(compose([parse_values(file, "f")], []).tree, helm.sees(file), words)


def test_inline_values_reach_the_chart_unchanged(helm, rng, scale):
    for _ in range(scale):
        values = {f"v{n}": [generate.tree(rng)] for n in range(1500)}
        expected = json.loads(json.dumps(values), parse_int=float)
        assert_same(helm.sees_composed(compose([values], [])), expected, values)


BASE = {"map": {"k": 1}, "list": [1, {"k": 1}, [1], None], "text": "t", "none": None}
KEYS = [".map", ".list", ".list", ".text", ".none", ".k", ".new", r".a\.b", r".a\\b", ".-"]
INDEXES = ["[0]", "[1]", "[2]", "[3]", "[5]"] * 2


def assignment(rng, name):
    path = name + rng.choice(KEYS) + "".join(rng.choices(KEYS + INDEXES, k=rng.randint(0, 2)))
    scalars = [
        rng.choice(generate.WORDS),
        generate.number_like(rng),
        str(rng.randint(-(2**64), 2**64) >> rng.randint(0, 64)),
        generate.text(rng, "a1-+0 \n\\,={}[].'\"é", 5),
    ]
    content = rng.choice([*scalars, *scalars, "{" + ",".join(rng.sample(scalars, 2)) + "}"])
    quote = rng.choice(["", "", "", "", "'", '"'])
    return TargetPathValue(path, f"{quote}{content}{quote}".encode(), False, "test", False)


def flux_flag(assignment):
    """The call that Flux makes to Helm's parser, as a flag."""
    content = assignment.content.decode()
    if any(content.startswith(quote) and content.endswith(quote) for quote in "'\""):
        return f"--set-string={assignment.path}=" + content.strip("'\"")
    return f"--set={assignment.path}={content}"


def test_target_paths_give_the_chart_what_set_gives_it(helm, rng, scale):
    for _ in range(scale):
        cases = {f"a{n}": assignment(rng, f"a{n}") for n in range(1200)}
        # Helm forgets to set empty content in an item that it has just added to a list.
        cases = {
            name: case
            for name, case in cases.items()
            if not ("[" in case.path and flux_flag(case).endswith(f"{case.path}="))
        }
        accepted, refused = partition(cases, lambda n, c=cases: compose([{n: BASE}], [c[n]]))
        assert len(accepted) > 500
        base = {name: copy.deepcopy(BASE) for name in accepted}
        composed = compose([base], [cases[name] for name in accepted])
        flags = [flux_flag(cases[name]) for name in accepted]
        direct = helm.sees(json.dumps(base).encode() + b"\n", flags=flags)
        inputs = dict(zip(accepted, flags, strict=True))
        assert_same(composed.tree, direct, inputs)
        assert_same(helm.sees_composed(composed), direct, inputs)
        # Content that we refuse, Helm may cut short or turn into a second key instead.
        for name in [name for name in refused if "the content" not in refused[name]][:8]:
            with pytest.raises(HelmRefused, match="failed parsing --set"):
                helm.sees(json.dumps({name: BASE}).encode(), flags=[flux_flag(cases[name])])


def test_ranges_admit_the_versions_that_helm_admits(helm, rng, scale):
    for _ in range(scale):
        texts = [generate.version_range(rng) for _ in range(700)]
        damaged = [generate.damaged(rng, text, " ,|-.x0v=<") for text in texts[:200]]
        ranges, refused = partition(texts + damaged, Range.parse)
        ranges.pop("", None)
        assert len(ranges) > 500
        cases = [(text, generate.version(rng)) for text in ranges for _ in range(15)]
        verdicts = helm.evaluate("semverCompare (first .) (last .)", cases)
        for (text, version), verdict in zip(cases, verdicts, strict=True):
            assert (Version.parse(version) in ranges[text]) == (verdict == "true"), (text, version)
        for text in list(refused)[:8]:
            with pytest.raises(HelmRefused, match="constraint"):
                helm.evaluate('semverCompare . "1.0.0"', [text])


def test_versions_rank_as_helm_ranks_them(helm, rng, scale):
    pairs = [(generate.version(rng), generate.version(rng)) for _ in range(1000 * scale)]
    pairs += [("1.0.0" + generate.suffix(rng), "1.0.0" + generate.suffix(rng)) for _ in range(1000)]
    verdicts = helm.evaluate("(semver (first .)).Compare (semver (last .))", pairs)
    for pair, verdict in zip(pairs, verdicts, strict=True):
        left, right = map(Version.parse, pair)
        assert (left > right) - (left < right) == int(verdict), pair


def test_a_range_picks_the_version_that_helm_picks_from_an_index(helm, rng, scale):
    distinct = {Version.parse(text): text for text in (generate.version(rng) for _ in range(60))}
    versions = list(distinct.values())
    entries = [{"apiVersion": "v2", "name": "c", "version": v, "urls": ["c.tgz"]} for v in versions]
    index = {"apiVersion": "v1", "entries": {"c": entries}}
    (helm.home / "local-index.yaml").write_text(json.dumps(index))
    repositories = helm.home / "repositories.yaml"
    repositories.write_text("repositories: [{name: local, url: 'http://127.0.0.1'}]")
    search = ["search", "repo", "-ojson", "--repository-cache", helm.home]
    ranges, _ = partition([generate.version_range(rng) for _ in range(8 * scale)], Range.parse)
    for text in ["*", ">=0.0.0-0", *ranges]:
        found = helm.run(*search, "--repository-config", repositories, f"--version={text}")
        assert highest(versions, text) == next((c["version"] for c in json.loads(found)), None)
