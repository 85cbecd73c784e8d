"""Changes that keep enough of an input's structure to reach the parser that is being fuzzed.

Each takes the input, a `random.Random`, and libFuzzer's own mutation of bytes.
"""

import ast
import json
import re
import warnings
from functools import cache

from . import seeds

_WORD = re.compile(r"\"[^\"\n]*\"|[\w.]+|\s+|->|.")
_YAML_WORDS = (
    *("-", ":", "?", ",", "[", "]", "{", "}", "#", "&a", "*a", "!t", "!!str", "|", ">-", "|2+"),
    *("'", '"', "\\", "\\x", "\\U0010ffff", "%YAML", "%TAG", "!%ff"),
    *("\t", "\r", "\n", "\n  ", "\n---\n", "\n...\n", "<<: *a", ": ", "- ", "~", "null", "yes"),
    *"\0\x85\xa0\u2028\ufeff\u201c\xe9\U0001f600",
)
_ENCODINGS = ("utf-8-sig", "utf-16", "utf-16-be", "utf-32", "utf-32-le", "cp1252")
_TYPES = (
    *("Tensor", "Scalar", "int", "SymInt", "float", "bool", "str"),
    *("ScalarType", "Device", "Dimname", "MemoryFormat"),
)
_DTYPES = ("all", "integer", "floating", "bool", "uint8", "int32", "float16", "float64")
_MARKS = ("", "", "", "?", "[]", "[1]", "[2]", "[16]", "[2]?", "(a)", "(a!)", "(a -> *)", "(b!)[]")
_CONSTANTS = (
    *("0", "1", "-1", "2", "3", "0.5", "-0.0", "1e308", "1e999", "1e-320", "2147483648", "inf"),
    *("None", "True", "False", "[]", "[0,1]", "[1.5]"),
    *["9223372036854775807", "-9223372036854775808", "float32", "int64", "bool", "channels_last"],
    *('"cpu"', '"N"', '""', '"tanh"', r'"\\*/{{\"é"'),
)
_SPECIAL_NAMES = (
    *("dim", "keepdim", "dtype", "reduction", "kernel_size", "stride"),
    *("grad", "result", "self", "out", "op"),
)
_FORMS = """
    -A ; +A ; ~A ; not A ; A + B ; A - B ; A * B ; A / B ; A // B ; A % B ; A ** B ; A @ B ; A & B
    A | B ; A ^ B ; A << B ; A < B ; A == B ; A <= B != C ; A and B ; A or B ; A is None ; A is B
    A is not None ; A in (B, C) ; A not in [] ; A if B else C ; B if A is None else A ; [A, B]
    (A, B) ; (A,) ; () ; A[B] ; A[B:C] ; A[::B] ; A[B, C] ; A.shape ; A.shape[B] ; A.ndim ; A.numel
    A.dtype ; A.device ; A.meta ; A.is_floating ; A.compute_dtype ; A.values ; A.size(B) ; len(A)
    A.position(B) ; A.positions(B) ; min(A, B) ; promote_types(A, B) ; needs(A) ; where(A, B, C)
    sum(A) ; mean(A) ; prod(A) ; amax(A) ; amin(A) ; F(A) ; F(A, B) ; A.F() ; A.F(B) ; F(A, dim=B)
    F(*A) ; F(**A) ; A(B) ; randn(A) ; tensor(A, dtype=B) ; randint(A, B, C) ; rand(A, names=B)
    uniform(A, B, C) ; lambda: A ; (n := A) ; [A for n in B] ; {A: B} ; f"{A}" ; 1j ; b"" ; ...
"""
_EXPRESSION_KEYS = "pointwise reduce window composite require shape infer grad let kernels test"


def _text_of(data):
    return data.decode(errors="replace")


def _replace_words(text, random, word):
    words = _WORD.findall(text)
    start = random.randrange(len(words) + 1)
    words[start : start + random.choice((0, 1, 1, 2))] = random.choice(([word], [word], []))
    return "".join(words)


def change_file(data, random, mutate, others):
    """Works on lines, words, bytes and the encoding. `others` are files to borrow from."""
    text, other = _text_of(data), _text_of(random.choice(others))
    lines = text.split("\n")
    line, borrowed = random.randrange(len(lines)), random.choice(other.split("\n"))
    match random.randrange(12):
        case 0 | 1:
            return mutate(data)
        case 2:
            return text.encode(random.choice(_ENCODINGS), "replace")
        case 3 | 4:
            return _replace_words(text, random, random.choice(_YAML_WORDS)).encode()
        case 5 | 6:
            return _replace_words(text, random, random.choice(_WORD.findall(other))).encode()
        case 7:
            del lines[line]
        case 8:
            lines += other.split("\n")[3:]
        case 9:
            lines[line] = lines[line].partition(":")[0] + ":" + borrowed.partition(":")[2]
        case _:
            lines.insert(line, borrowed)
    return "\n".join(lines).encode()


def change_selection(data, random, mutate, others):
    """Most changes to so short a file spoil it, so half keep its form and change what it asks."""
    if random.randrange(2):
        return change_file(data, random, mutate, others)
    text = _text_of(random.choice((data, random.choice(others))))
    name = re.match(r"[\w.]*", random.choice(seeds.entries())[0]["func"])[0]
    base = name.partition(".")[0]
    name = random.choice((name, name, base, f"{base}.", f"{base}_", f"opsmith::{name}"))
    edits = (
        (r"(?m)^ops: ([\w.]+)$", rf"ops: [\1, '{name}']"),
        (r"ops: \[", f"ops: ['{name}', "),
        (r"ops:\n", f"ops:\n  - {name}\n"),
        (r"(?m)^dtypes:.*", f"dtypes: [{', '.join(random.sample(_DTYPES, 2))}]"),
        (r"gradients: \w+", f"gradients: {random.choice(('true', 'false'))}"),
    )
    for pattern, new in random.sample(edits, 3):
        text = re.sub(pattern, new, text, count=1)
    return text.encode()


def _entries_of(data, random):
    try:
        return json.loads(data)["ops"]
    except ValueError:  # libFuzzer's empty input, or one that it cut short
        return json.loads(seeds.as_json(random.choice(seeds.entries())))["ops"]


def change_signature(data, random, mutate):
    entries = _entries_of(data, random)
    entry, other = random.choice(entries), random.choice(seeds.entries())[0]
    func, kind = entry["func"], random.choice(_TYPES) + random.choice(_MARKS)
    name = random.choice((*_SPECIAL_NAMES, *re.findall(r"\w+(?=[,)=])", func)))
    default = random.choice(("", f"={random.choice(_CONSTANTS)}"))
    edits = (
        (r"(?<=[( ])[A-Z]?(?:ensor|calar|int|float|bool)\b[^ ,]*", kind),
        (r"=[^,)]*|(?<=\w)(?=,|\) ->)", default),
        (r"(?=, |\) ->)", f", {kind} {name}{default}"),
        (r"(?<= )\w+(?=[,)=])", name),
        (r", [^,)]*", ""),
        (r"(?<=\) ->).*", other["func"].rpartition("->")[2]),
        (r"^[\w.]+", other["func"].partition("(")[0]),
    )
    match random.randrange(10):
        case 0:
            entry["func"] = _text_of(mutate(func.encode()))
        case 1:
            word = random.choice(_WORD.findall(other["func"]))
            entry["func"] = _replace_words(func, random, word)
        case 2:
            entries[1:] = [entry | {"func": re.sub(r"(\.\w+)?\(", ".other(", func, count=1)}]
        case 3:
            entries[0] = {"func": func, "autocast": other["autocast"], "kernels": {"any": "f"}}
        case _:
            pattern, new = random.choice(edits)
            if matches := list(re.finditer(pattern, func)):
                match = random.choice(matches)
                entry["func"] = func[: match.start()] + new + func[match.end() :]
    return seeds.as_json(entries)


def _slots(holder, keys):
    """The container and the key of each expression under these keys."""
    for key in keys:
        value = holder[key]
        if isinstance(value, str):
            yield from [] if key in ("skip", "tolerance") else [(holder, key)]
        else:
            yield from _slots(value, value if isinstance(value, dict) else range(len(value)))


def _expressions(entry):
    return list(_slots(entry, [key for key in entry if key in _EXPRESSION_KEYS.split()]))


def _parts(text):
    """The start and the end of each subexpression, in bytes."""
    try:
        with warnings.catch_warnings(action="ignore"):
            nodes = ast.walk(ast.parse(text, mode="eval"))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return [(0, len(text.encode()))]
    nodes = list(nodes)
    called = {node.func for node in nodes if isinstance(node, ast.Call)}
    parts = (node for node in nodes if isinstance(node, ast.expr) and node not in called)
    return [(node.col_offset, node.end_col_offset) for node in parts]


@cache
def _functions():
    texts = (holder[key] for group in seeds.entries() for holder, key in _expressions(group[0]))
    return re.findall(r"(\w+)\(", " ".join(texts))


def change_formula(data, random, mutate):
    entries = _entries_of(data, random)
    entry = random.choice(entries)
    slots = _expressions(entry)
    names = [*re.findall(r"\w+(?=[,)=])", entry["func"]), *entry.get("let", ())] or ["x"]

    def some_part():
        holder, key = random.choice(slots)
        start, end = random.choice(_parts(holder[key]))
        return _text_of(holder[key].encode()[start:end])

    def operand():
        constant = random.choice((*_CONSTANTS, "pi", "nan", "grad", "result"))
        return f"({random.choice((some_part(), random.choice(names), constant))})"

    def around(text):
        form = random.choice(re.split(r" ; |\n +", _FORMS.strip()))
        function = random.choice((*random.sample(_functions(), 9), *map(seeds.name_of, entries)))
        values = {"A": f"({text})", "B": operand(), "C": operand(), "F": function}
        return re.sub(r"\b[ABCF]\b", lambda hole: values[hole[0]], form)

    holder, key = random.choice(slots)
    text = holder[key].encode()
    start, end = random.choice(_parts(holder[key]))
    part, name = _text_of(text[start:end]), random.choice(names)
    match random.randrange(16):
        case 0:
            holder[key] = _text_of(mutate(text))
        case 1:
            entry["require"] = around(operand())
        case 2:
            entry["grad"] = {name: around(random.choice(("grad", name)))}
        case 3:
            tensors = ", ".join(around("[2]") for _ in range(entry["func"].count("Tensor") - 1))
            sample = f"{seeds.name_of(entry)}({tensors})"
            entry["test"] = random.choice(({"samples": sample}, {"reference": some_part()}))
        case 4:
            entry["dtypes"] = random.choice(("all", "integer", "bool", "float16", "numeric"))
        case 5 if key in ("pointwise", "reduce", "window", "composite"):
            entry[random.choice(("pointwise", "reduce", "composite"))] = entry.pop(key)
        case choice:
            new = operand() if choice < 9 else f"({around(part)})"
            if choice == 6:
                lets = entry.setdefault("let", {})
                lets[new := f"v{len(lets)}"] = part
            holder[key] = _text_of(text[:start] + new.encode() + text[end:])
    return seeds.as_json(entries)
