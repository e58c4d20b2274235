"""Seeded generators of the inputs on which readers of YAML tend to disagree."""

import re

WORDS = (  # noqa: SIM905
    "y Y yes Yes YES yEs n N no No on On ON off OFF oN true True tRUE false FALSE ~ null Null nULL "
    "= << .Nan inf NaN 2031-04-05 2031-4-5T1:2:3Z 10:30:00 1:30 0640 0089 08 0o17 0x1F 0b11 -0b11 "
    "0b-1 1e3 12e3 1E-7 1e999 1e-999 -0 -0.0 1_000 1. .5 ._5 .5_0 1.10 1.2.3 25000000 0.1234567891 "
    "9007199254740993 9223372036854775807 -9223372036854775809 0x1ffffffffffffffff 1e21 16777217.0 "
    "a:b a#b http://h/p it's C:\\dir a\\'b é 😀 ١٢ a-b -a $x 50%"
).split()
CHARACTERS = (
    "abyn019 \t\n\r\"'\\/#:,-?[]{}&*!|>%@`=<~.+"
    "\0\x01\x1b\x7f\x80\x85\x9f\xa0é\u2028\u2029\ufeff\ufffd\ufffe\uffff\ufdd0😀\U0010ffff"
)
ESCAPES = [*"0abtnvfre \"\\N_LP'", "x41", "xe9", "u00e9", "u2028", "U0001F600", "\n   "]
TAGGED = [
    *("!!int '12'", "!!float 3", "!!bool 'on'", "!!null ''", "!!timestamp 2031-04-05", "! 12"),
    *("!!binary aGk=", "!!binary 4oJh/w==", "!<tag:yaml.org,2002:int> '7'", "!!set {a, b}"),
]


def text(rng, characters=CHARACTERS, longest=8):
    return "".join(rng.choices(characters, k=rng.randint(0, longest)))


def number_like(rng):
    start = rng.choice(["", "", "-", "+"]) + rng.choice(["0", "1", "9", ".", "0x", "0o", "0b", "7"])
    alphabet = rng.choice(["01", "0123456789", "0123456789_", "0123456789._eE+-", "019afxXoO_"])
    return start + text(rng, alphabet, rng.choice([3, 6, 22]))


def tree(rng, depth=3):
    """Values as they come from `spec.values`."""
    roll = rng.random()
    if depth and roll < 0.3:
        keys = [rng.choice([text(rng), rng.choice(WORDS)]) for _ in range(rng.randint(0, 4))]
        return {key: tree(rng, depth - 1) for key in keys}
    if depth and roll < 0.45:
        return [tree(rng, depth - 1) for _ in range(rng.randint(0, 3))]
    numbers = [rng.randint(-9, 9), rng.getrandbits(70), rng.random() * 10 ** rng.randint(-30, 30)]
    return rng.choice([None, True, False, text(rng), rng.choice(WORDS), number_like(rng), *numbers])


class ValuesFile:
    """A generator of YAML in many styles. It puts everything under one key, for batching."""

    def __init__(self, rng):
        self.rng = rng
        self.anchors = {}

    def write(self, name):
        documents = []
        for _ in range(self.rng.choice([1, 1, 2, 3])):
            self.anchors = {}
            documents.append(f"{name}:{self.block_map('  ', 3)}")
        separator = self.rng.choice(["---\n", "--- # next\n", "...\n---\n", "---\n# none\n---\n"])
        file = self.rng.choice(["", "---\n", "# top\n\n", "\ufeff"]) + separator.join(documents)
        return self.rng.choice([file, file[:-1], file.replace("\n", "\r\n")]).encode()

    def word(self):
        return self.rng.choice([self.rng.choice(WORDS), number_like(self.rng)])

    def scalar(self):
        rng = self.rng
        escaped = "".join(rng.choice(["a", " ", "\\" + rng.choice(ESCAPES)]) for _ in range(4))
        quoted = text(rng, "a1 '\"\\#:,[é\t").replace("'", "''")
        tag = rng.choice(["!!str", "!custom"])
        others = [f'"{escaped}"', f"'{quoted}'", rng.choice(TAGGED), f"{tag} {self.word()}"]
        return self.word() if rng.random() < 0.6 else rng.choice(others)

    def keys(self):
        """Of keys that are equal, such as 1 and 1.0, or -0.0 and 0.0, Helm keeps a random one."""
        usual = [self.rng.choice(["a", "b", "'c'", '"<<"']) for _ in range(self.rng.randint(1, 3))]
        odd = self.word()
        ambiguous = re.fullmatch(r"<<|-[0_.]+([eE].*)?", odd)
        return usual if ambiguous or self.rng.random() < 0.5 else [*usual, odd]

    def alias(self, kind=None):
        names = [name for name, its_kind in self.anchors.items() if kind in (None, its_kind)]
        return f"*{self.rng.choice(names)} " if names else "{}"

    def anchored(self, kind, write):
        if self.rng.random() > 0.25:
            return write()
        name = self.rng.choice("pqr")
        self.anchors.pop(name, None)
        written = f" &{name}{write()}"
        self.anchors.setdefault(name, kind)
        return written

    def flow(self, depth):
        roll = self.rng.random()
        if depth and roll < 0.2:
            return "[" + ", ".join(self.flow(depth - 1) for _ in range(3)) + "]"
        if depth and roll < 0.4:
            entries = [f"{key}: {self.flow(depth - 1)}" for key in self.keys()]
            return "{" + ", ".join(entries) + self.rng.choice(["", ",", ", k", ", k:"]) + "}"
        return self.alias() if roll < 0.5 else self.scalar()

    def block(self, indent, depth):
        rng, roll = self.rng, self.rng.random()
        if depth and roll < 0.3:
            return self.anchored("map", lambda: self.block_map(indent, depth - 1))
        if depth and roll < 0.4:
            return "\n" + "".join(f"{indent}-{self.block(indent + '  ', depth - 1)}" for _ in "12")
        if roll < 0.5:
            lines = "".join(f"{indent}{rng.choice(['', self.word()])}\n" for _ in range(3))
            return f" {rng.choice('|>')}{rng.choice(['', '-', '+'])}\n{lines}"
        if roll < 0.6:
            return self.anchored("scalar", lambda: f" {rng.choice(['', self.scalar()])}\n")
        return f" {self.flow(2)}{rng.choice(['', ' ', ' # note'])}\n"

    def block_map(self, indent, depth):
        lines = ["\n"]
        for key in self.keys():
            if self.rng.random() < 0.2:
                several = f"[{self.alias('map')}, {{a: 0}}, {self.alias('map')}]"
                lines.append(f"{indent}<<: {self.rng.choice([self.alias('map'), several])}\n")
            lines.append(f"{indent}{key}:{self.block(indent + '  ', depth)}")
        return "".join(lines)


def version(rng):
    numbers = ".".join(rng.choices("0012", k=rng.choice([1, 2, 3, 3, 3, 3])))
    return rng.choice(["", "", "v", "0"]) + numbers + suffix(rng)


def suffix(rng):
    prereleases = ["-0", "-1", "-10", "-2", "-rc", "-rc.1", "-rc.1.a", "-RC", "-a-b", "--", "-1a"]
    return rng.choice(["", "", rng.choice(prereleases)]) + rng.choice(["", "", "", "+b-1"])


def version_range(rng):
    def bound():
        numbers = ".".join(rng.choices("0001122xX*", k=rng.randint(1, 3)))
        return rng.choice(["", "", "v"]) + numbers + suffix(rng)

    def term():
        operator = rng.choice(["", "=", "!=", ">", "<", ">=", "=>", "<=", "=<", "~", "~>", "^"])
        plain = operator + rng.choice(["", "", " "]) + bound()
        return f"{bound()} - {bound()}" if rng.random() < 0.1 else plain

    def group():
        return rng.choice([" ", ",", ", ", " , "]).join(term() for _ in range(rng.randint(1, 2)))

    return rng.choice(["||", " || "]).join(group() for _ in range(rng.choice([1, 1, 1, 2])))


def damaged(rng, original, characters):
    """`original`, with one character put in, taken out or replaced."""
    at = rng.randrange(len(original))
    return original[:at] + rng.choice(["", *characters]) + original[at + rng.randint(0, 1) :]
