"""Random entries of every kind."""

import json
from dataclasses import dataclass, field, replace

from opsmith._codegen import names as legality

from .grammar import Grammar
from .names import AWKWARD, MEANINGFUL, Namer
from .signatures import DTYPE_GROUPS, Argument, random_default, random_type, signature

BODIES = ("pointwise", "reduce", "window", "composite", "kernels", "any")

_RESULTS = ("Tensor", "Tensor", "Tensor", "Tensor[]", "int", "float", "bool", "Scalar")
_LETS = ("Tensor", "Tensor", "Tensor[]", "int", "float", "bool", "str", "int[]", "float[]")
_FLAGS = ("folds_casts", "crosses_devices", "runs_when_empty", "runs_in_place")
_DOC = 'Ends */ a """ text, {{ 7 }} <b> | ` ??/ é \\'


@dataclass
class Entry:
    name: str
    body: str
    is_wild: bool  # if so, nothing says what it computes
    arguments: list[Argument] = field(default_factory=list)
    results: list[str] = field(default_factory=lambda: ["Tensor"])
    keys: dict = field(default_factory=dict)

    @property
    def dtypes(self):
        given = self.keys.get("dtypes", "floating")
        return DTYPE_GROUPS[given] if isinstance(given, str) else tuple(given)


def _refuse_namespace(name):
    return "is the built-in one" if name == "opsmith" else legality.refuse_namespace(name)


def schema_text(namespace, entries):
    """Each entry is on a line of its own, from the fourth on."""
    lines = (f"- {json.dumps(entry.keys, ensure_ascii=False)}\n" for entry in entries)
    return f"version: 1\nnamespace: {namespace}\nops:{' []' * (not entries)}\n{''.join(lines)}"


class Author:
    """Writes the entries of one library. Later ones may call earlier ones."""

    def __init__(self, random, *, shares_names):
        """With `shares_names`, ops overload each other, and so do their C++ functions."""
        self._random, self._shares_names = random, shares_names
        self.namespace = Namer(random, AWKWARD, _accepted_by(_refuse_namespace)).take()
        pool = AWKWARD + MEANINGFUL * shares_names
        self._op_names = Namer(random, pool, _accepted_by(legality.refuse_op_name))
        self._function_names = Namer(random, pool, _accepted_by(legality.refuse_op_name))
        self._ops, self._functions, self._helpers = [], [], []

    def helper(self):
        """A pointwise op of one tensor, for others to inline and to call."""
        entry = Entry(self._op_names.take(), "pointwise", False, [Argument("x", "Tensor")])
        formula = Grammar(self._random, entry.arguments, is_wild=False).write("element", 2)
        entry.keys = {
            "func": f"{entry.name}(Tensor x) -> Tensor",
            "autocast": "none",
            "pointwise": f"x + {formula}",
        }
        self._helpers.append(entry.name)
        return entry

    def entry(self, body, *, is_wild):
        random = self._random
        entry = Entry(self._shared(self._ops, self._op_names), body, is_wild)
        pool = AWKWARD + MEANINGFUL * is_wild
        self._names = Namer(random, pool, _accepted_by(legality.refuse_argument_name))
        self._add_arguments(entry)
        reductions = ["sum", "mean", "amax", "amin", *["prod"] * (body == "reduce")]
        grammar = Grammar(
            random,
            entry.arguments,
            is_wild=is_wild,
            helpers=self._helpers,
            callees=[name for name in self._ops[-9:] if name != entry.name],
            reductions=reductions,
        )
        if self._chance(0.3):
            entry.keys["require"] = [f"{grammar.write('bool', 2)} or {grammar.write('bool', 1)}"]
        if body in ("kernels", "any"):
            self._add_kernels(entry, grammar)
        elif body == "composite":
            self._add_composite(entry, grammar)
        else:
            self._add_formula(entry, grammar)
        self._add_policy(entry)
        if self._chance(0.3):
            entry.keys["doc"] = _DOC
        if is_wild and self._chance(0.1):
            entry.keys["in_place"] = self._chance(0.7)
        overload = f".{self._names.take()}" * (self._shares_names or self._chance(0.3))
        func = signature(random, entry.name + overload, entry.arguments, entry.results)
        entry.keys = {"func": func, **entry.keys}
        return entry

    def _chance(self, probability):
        return self._random.random() < probability

    def _shared(self, taken, namer):
        if self._shares_names and taken and self._chance(0.5):
            return self._random.choice(taken[-3:])
        taken.append(namer.take())
        return taken[-1]

    def _add_arguments(self, entry):
        random = self._random
        others = ["Tensor", "Tensor", "Tensor?"]
        if entry.body in ("composite", "kernels", "any"):
            others += ["Tensor[]", *["Tensor(a!)", "Tensor(a)", "Tensor(b!)[]"] * entry.is_wild]
        types = ["Tensor", *random.choices(others, k=random.randrange(3))]
        if entry.body in ("kernels", "any") and self._chance(0.2):
            types = types[1:]
        for each in types:
            default = "None" * (each == "Tensor?" and self._chance(0.5))
            entry.arguments.append(Argument(self._names.take(), each, default))
        for _ in range(random.randrange(5)):
            argument = Argument(self._names.take(), random_type(random))
            if self._chance(0.6):
                default = random_default(random, argument, is_wild=entry.is_wild)
                argument = replace(argument, default=default)
            entry.arguments.append(argument)
        if entry.body in ("pointwise", "reduce") and self._chance(0.2):
            entry.arguments.append(Argument(self._names.take(), "Tensor", is_mask=True))
        entry.arguments += self._options(entry)

    def _options(self, entry):
        """The arguments whose names mean something."""
        random, rank = self._random, self._random.choice([1, 2])
        listed = {
            "pointwise": [(0.15, "int", "reduction", "1")],
            "reduce": [
                (0.8, random.choice(["int", "int?", "int[]", "int[1]?"]), "dim", ""),
                (0.6, "bool", "keepdim", "False"),
            ],
            "window": [
                (1, f"int[{rank}]", "kernel_size", "2"),
                (0.6, f"int[{rank}]{'?' * self._chance(0.5)}", "stride", ""),
                (0.6, f"int[{rank}]", "padding", "0"),
                (0.3 * entry.is_wild, f"int[{rank}]", "dilation", "1"),
                (0.3 * entry.is_wild, "bool", "ceil_mode", "False"),
            ],
            "kernels": [(0.3, "Device" + "?" * self._chance(0.5), "device", "")],
        }.get(entry.body, [])
        if entry.is_wild or entry.body in ("pointwise", "reduce"):
            listed.append((0.15, "ScalarType?", "dtype", "None"))
        return [
            Argument(name, kind, default)
            for probability, kind, name, default in listed
            if self._chance(probability)
        ]

    def _add_lets(self, entry, grammar, kinds):
        for kind in self._random.choices(kinds, k=self._random.choice([0, 0, 1, 3])):
            name = self._names.take()
            entry.keys.setdefault("let", {})[name] = grammar.write(kind, 2)
            grammar.define(name, kind)

    def _add_formula(self, entry, grammar):
        random = self._random
        some = random.sample(DTYPE_GROUPS["numeric"], 2)
        entry.keys["dtypes"] = random.choice(["floating", "numeric", "numeric", "all", some])
        kind = "total"
        if entry.body == "pointwise":
            kind = random.choice(["element"] * 6 + ["mask", "bits"])
        if kind == "bits":
            entry.keys["dtypes"] = "integer"
        else:
            self._add_lets(entry, grammar, ["element", "element", "mask", "float"])
        entry.keys[entry.body] = grammar.write(kind, 2 if kind == "total" else 4 - entry.is_wild)
        if entry.is_wild and self._chance(0.2):
            entry.keys["require"] = grammar.write("mask", 2)
        if self._chance(0.3) and kind in ("element", "total"):
            grammar.define("grad", "element")
            stated = f"grad * {grammar.write('element', 2)}" if kind == "element" else "none"
            either = f"{stated} if {grammar.write('bool', 1)} else derived"
            gradient = random.choice([stated, "none", "0", either, "grad * result"])
            entry.keys["grad"] = {entry.arguments[0].name: gradient if entry.is_wild else stated}

    def _add_composite(self, entry, grammar):
        self._add_results(entry)
        self._add_gradients(entry, grammar)
        self._add_lets(entry, grammar, [*_LETS, *["any"] * 4 * entry.is_wild])
        parts = [grammar.write(result.replace("(a)", "")) for result in entry.results]
        entry.keys["composite"] = f"({', '.join(parts)})" if parts else grammar.write("any")

    def _add_results(self, entry):
        count = self._random.choice([1, 1, 1, 2, 3, *[0] * entry.is_wild])
        kinds = ["Tensor"] if entry.body == "kernels" else [*_RESULTS]
        marked = ["Tensor(a)"] * (entry.body != "kernels") + ["Tensor(a!)"] * (
            entry.body != "composite"
        )
        kinds += [each.type for each in entry.arguments if each.type in marked]
        entry.results = self._random.choices(kinds, k=count)

    def _add_kernels(self, entry, grammar):
        random = self._random
        self._add_results(entry)
        entry.keys["dtypes"] = random.choice([*DTYPE_GROUPS, ["bool", "float64"]])
        if entry.body == "any":
            entry.keys["kernels"] = {"any": self._function(grammar)}
        else:
            backends = random.choice([["cpu"], ["cpu"], ["cuda"], ["cpu", "cuda"]])
            entry.keys["kernels"] = {backend: self._function(grammar) for backend in backends}
            entry.keys |= {flag: True for flag in _FLAGS if self._chance(0.2)}
            if entry.results != ["Tensor"] or self._chance(0.5):
                entry.keys["infer"] = self._function(grammar)
            if "infer" not in entry.keys or self._chance(0.2):
                entry.keys["shape"] = grammar.write("int[]", 2)
            if entry.results == ["Tensor"] and self._chance(0.3):
                entry.keys["in_place"] = True
        if entry.results == ["Tensor"] and self._chance(0.25):
            entry.keys["grad"] = grammar.write("Tensor", 2)
        else:
            self._add_gradients(entry, grammar)

    def _function(self, grammar):
        name = self._shared(self._functions, self._function_names)
        given = (grammar.write("any", 2) for _ in range(self._random.randrange(3)))
        return name if self._chance(0.5) else f"{name}({', '.join(given)})"

    def _add_gradients(self, entry, grammar):
        tensors = [each for each in entry.arguments if each.base == "Tensor"]
        if not (entry.is_wild and tensors and "Tensor" in entry.results and self._chance(0.4)):
            return
        place = f"[{entry.results.index('Tensor')}]" * (len(entry.results) > 1)

        def gradient(argument):
            factor = self._random.choice([f"result{place}", grammar.write("Tensor", 1)])
            product = f"grad{place} * {factor}"
            return f"[{product}]" if argument.kind == "Tensor[]" else product

        if tensors[1:] and self._chance(0.3):
            together = f"({', '.join(map(gradient, tensors))})"
            entry.keys["grad"] = {", ".join(each.name for each in tensors): together}
        else:
            entry.keys["grad"] = {
                each.name: self._random.choice([gradient(each)] * 3 + ["none", "0"])
                for each in tensors
            }

    def _add_policy(self, entry):
        policies = ["none", "fp16", "fp32", "promote", "banned"]
        if any(each.name == "dtype" for each in entry.arguments):
            policies.append("set_dtype")
        entry.keys["autocast"] = self._random.choice(policies)
        if entry.keys["autocast"] == "banned":
            entry.keys["instead"] = "opsmith::softmax"

    def dtype_overloads(self):
        """Two ops, of which the first has the policy that calls the second."""
        first = self.entry("reduce", is_wild=True)
        declared, _, results = first.keys["func"].partition("(")[2].rpartition(") -> ")
        star = "" if "*, " in declared else "*, "
        func = f"{first.name}.dtype({declared}, {star}ScalarType dtype) -> {results}"
        second = replace(first, keys=first.keys | {"func": func})
        first.keys["autocast"] = "append_dtype"
        first.keys.pop("instead", None)
        return [first, second]


def _accepted_by(refuse):
    return lambda name: not refuse(name)
