"""Files that would take unbounded time or memory, with a pattern of the report that refuses each.

A function makes each text, since some take many megabytes.
"""

HEADING = "version: 1\nnamespace: demo\nops:\n"
MIB = 1 << 20


def op(name, body, arguments="Tensor x", kind="pointwise", lets=()):
    lines = [f"- func: {name}({arguments}) -> Tensor", "  autocast: none", f"  {kind}: {body}"]
    if lets:
        lines += ["  let:", *(f"    v{number}: {let}" for number, let in enumerate(lets))]
    return "\n".join(lines) + "\n"


def ops(count, body, *options):
    return "".join(op(f"g{number}", body, *options) for number in range(count))


def doubling(levels):
    calls = (op(f"f{n + 1}", f"f{n}(f{n}(x))") for n in range(levels))
    return op("f0", "x * x") + "".join(calls)


def doubling_lets(first, step):
    return [first, *(step.format(f"v{n}") for n in range(60))]


def ring(count, kind):
    return "".join(op(f"f{n}", f"f{(n + 1) % count}(x)", kind=kind) for n in range(count))


def balanced(levels):
    return f"({balanced(levels - 1)}+{balanced(levels - 1)})" if levels else "x"


def forks(count):
    flags = ", ".join(f"bool b{n}" for n in range(count))
    return " + ".join(f"(x if b{n} else {n})" for n in range(count)), f"Tensor x, {flags}"


def listed(pattern, count, separator=", "):
    return separator.join(map(pattern.format, range(count)))


def bomb(pattern):
    return "- &a0 {x: y}\n" + "".join(f"- &a{n + 1} {pattern.format(n)}\n" for n in range(40))


_TOO_DEEP = "limited to a depth of 200"
_TOO_MANY = "stopped after 200 errors"
_ALIASES = "with its aliases written out"

# What follows `ops:` in a schema or a selection.
_EITHER = {
    "size": (lambda: "#" * (17 * MIB), "at most 16 MiB"),
    "lines": (lambda: "\n" * (15 * MIB), "at most 500000 lines"),
    "nodes": (lambda: " [" + "a," * (7 * MIB) + "]", "passes 200000 nodes"),
    "nesting": (lambda: "- " + "[" * 32 + "]" * 32, "nesting is limited to 32"),
    "endless nesting": (lambda: "- " * (7 * MIB), "nesting is limited to 32"),
    "aliases": (lambda: bomb("[*a{0}, *a{0}]"), _ALIASES),
    "merges": (lambda: bomb("{{<<: [*a{0}, *a{0}]}}"), _ALIASES),
    "aliased text": (lambda: "- &a " + "x" * MIB + "\n- *a" * 1000, _ALIASES),
    "own alias": (lambda: "- &a [*a]", "no finished node above has the anchor 'a'"),
    "directives": (lambda: listed("%TAG !t{}! t", 400_000, "\n") + "\n---", "tags have no meaning"),
    "duplicate keys": (lambda: "ops: []\n" * 50_000, _TOO_MANY),
    "unknown keys": (lambda: listed("key{}: 1", 50_000, "\n"), _TOO_MANY),
    "open quote": (lambda: '- "\U0001f600' + "x" * (15 * MIB), "bad YAML"),
    "mistakes": (lambda: listed("- softmax{}", 50_000, "\n"), _TOO_MANY),
}

_ENTRIES = {
    "depth": (lambda: op("f", "+".join("x" * 201)), _TOO_DEEP),
    "parentheses": (lambda: op("f", "(" * 5000 + "x" + ")" * 5000), _TOO_DEEP),
    "signs": (lambda: op("f", "-" * 60_000 + "x"), _TOO_DEEP),
    "long formula": (lambda: op("f", "x+" * (7 * MIB) + "x"), _TOO_DEEP),
    "many deep formulas": (lambda: ops(250, "+".join("x" * 30_000)), "stopped after 5 errors"),
    "long signature": (lambda: op("f", "x", " " * (15 * MIB) + "y"), "limited to 65536"),
    "unknown names": (lambda: op("f", f"f({'x,' * 5000}{listed('y{}', 300)})"), _TOO_MANY),
    "aliased mistake": (
        lambda: op("f", "x", "Tensr x").replace("- ", "- &a\n  ") + "- *a\n" * 1000,
        "unknown type 'Tensr'.*stopped after",
    ),
    "typos among many ops": (lambda: ops(3000, "h123(x)"), _TOO_MANY),
    "arguments": (lambda: op("f", "x0", listed("Tensor x{}", 33)), "at most 32 arguments"),
    "lets": (lambda: op("f", "x", lets=["x"] * 50_000), "at most 256 lets"),
    "overloads": (
        lambda: "".join(op(f"f.o{n}", "x", f"Tensor x, {_ints(n)}") for n in range(3000)),
        "64 overloads",
    ),
    "operands": (
        lambda: op("f", listed("x{}", 17, " + "), listed("Tensor x{}", 17)),
        "16 tensors",
    ),
    "variants": (lambda: op("f", *forks(30)), "more than 64 kernels"),
    "many with too many variants": (lambda: ops(1000, *forks(30)), "more than 64 kernels"),
    "inlining": (lambda: doubling(24), "written out"),
    "many past the inlining limit": (lambda: doubling(16) + ops(1000, "f16(x)"), "written out"),
    "many near the inlining limit": (lambda: doubling(10) + ops(1000, "f10(x)"), "written out"),
    "many wide formulas": (lambda: ops(250, balanced(14)[1:-1]), "written out"),
    "doubling numbers": (
        lambda: op("f", "x * v60", "Tensor x, float a", lets=doubling_lets("a", "{0} * {0}")),
        "written out",
    ),
    "doubling tuples": (
        lambda: op("f", "x", kind="composite", lets=doubling_lets("x", "({0}, {0})")),
        "tuple|written out",
    ),
    "ring of formulas": (lambda: ring(3000, "pointwise"), "too deep|calls itself|written out"),
    "ring of composites": (lambda: ring(3000, "composite"), "calls itself"),
    "many cycles": (
        lambda: "".join(op(f"f{n}", f"f{n}(x)", kind="composite") for n in range(3000)),
        "calls itself",
    ),
}


def _ints(number):
    """Arguments whose types differ for each number."""
    return ", ".join(f"int[{1 + number // 16**place % 16}] n{place}" for place in range(3))


def _under(heading, cases):
    return {
        name: (lambda make=make: heading + make(), pattern)
        for name, (make, pattern) in cases.items()
    }


SCHEMAS = _under(HEADING, _EITHER | _ENTRIES)
SELECTIONS = _under("version: 1\nops:\n", _EITHER)
