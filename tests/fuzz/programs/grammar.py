"""Random expressions. In a production, `<kind>` stands for another expression of that kind.

Tame ones mean the same to Python as to a schema. Wild ones use the rest of the language and often
break its rules, which shows whether the checker lets through anything that C++ does not.
"""

import re

from .signatures import EXTREMES, VALUES, written

_SMOOTH = "sqrt rsqrt exp exp2 expm1 sigmoid log log2 log10 log1p log1pexp sin cos tan asin acos"
_UNARY = f"{_SMOOTH} atan sinh cosh tanh erf erfc erfinv abs sign floor ceil trunc round relu silu"
_DIVISIONS = ("floor_divide", "trunc_divide", "remainder", "fmod")
_COMPARISONS = ("==", "!=", "<", "<=", ">", ">=")


def _infix(left, symbols, right):
    return [f"(<{left}> {symbol} <{right}>)" for symbol in symbols]


def _on_numbers(kind, other):
    """What works alike on elements and on totals. The first operand is never a plain number."""
    return [
        *_infix(kind, "++--**", other),
        *_infix(other, "-*/", kind),
        *(f"{name}(<{kind}>, <{other}>)" for name in ("minimum", "maximum")),
        f"(-<{kind}>)",
        f"(<{kind}> ** <exponent>)",
        f"<unary>(<{kind}>)",
        f"<unary>(<{kind}>)",
        f"abs(<{kind}>)",
        f"<division>(<{kind}>, abs(<{other}>) + 1)",
        f"(<{kind}> <rounding> (<{kind}> ** 2 + 2))",
    ]


TAME = {
    "int": [
        *_infix("int", ("+", "-", "*", "//", "%"), "int"),
        *("(-<int>)", "len(<int[]>)", "<int[]>[<index>]", "<tensor>.ndim", "<tensor>.numel"),
        *("<tensor>.size(-1)", "(<float>, <int>)[1]", "(<bool> + <int>)"),
    ],
    "float": [
        *_infix("float", "+-*", "float"),
        *("(<int> / 4)", "(<float> * <int>)", "<float[]>[<index>]", "(<Scalar> * 0.5)"),
    ],
    "Scalar": ["(<Scalar> + <int>)", "(<Scalar> * <Scalar>)", "(-<Scalar>)"],
    "bool": [
        *_infix("int", _COMPARISONS, "int"),
        *_infix("bool", ("and", "or", "=="), "bool"),
        *(f"(<{kind}> == <{kind}>)" for kind in ("str", "int[]", "ScalarType", "MemoryFormat")),
        *("(<float> < <Scalar>)", "(<int> <= <float> < <int>)", "(not <bool>)"),
        *("(<int> in (<int>, <int>))", "(<str> not in [<str>])", "<tensor>.is_floating"),
        *("(<optional> is None)", "(<optional> is not None)", "(<Device> != <Device>)"),
        *("(min(<int>, <int>) < max(<float>, <int>))", "(<Dimname> == <Dimname>)"),
    ],
    "int[]": [
        *("[<int>, <int>]", "<tensor>.shape", "(<int[]> + <int[]>)", "([<int>] * 2)"),
        *("<int[]>[<index>:]", "<int[]>[:<int>]"),
    ],
    "float[]": ["[<float>, <float>]", "<float[]>[<index>:]"],
    "element": [
        *_on_numbers("element", "operand"),
        *["where(<condition>, <element>, <operand>)"] * 2,
        *("(<mask> * <element>)", "where(<mask>, <number>, <number>)", "<helper>(<element>)"),
        *("copysign(<element>, <operand>)", "atan2(<element>, <operand>)"),
        *("pow(abs(<element>), <operand> * 0.5)", "<element>.abs()"),
        "where(<tensor> != 0, <element> // 2, 7)",
    ],
    "mask": [
        *_infix("element", _COMPARISONS, "operand"),
        *_infix("mask", "&|^", "mask"),
        *("(~<mask>)", "isnan(<element>)", "isinf(<element>)", "isfinite(<element>)"),
        "where(<mask>, <mask>, <mask>)",
    ],
    "bits": [*_infix("bits", "&|^+*", "bits"), "(~<bits>)", "(<bits> & <whole>)"],
    "total": [*_on_numbers("total", "amount"), "where(<total> > <amount>, <total>, <number>)"],
    "Tensor": [
        *_infix("Tensor", "+-*", "Tensor"),
        *("(<Tensor> * <number>)", "(<float> - <Tensor>)", "(<Tensor> / 2)", "(-<Tensor>)"),
        *("tanh(<Tensor>)", "<Tensor>.abs()", "relu(<Tensor>)", "<helper>(<Tensor>)"),
        *("where(<Tensor> > <float>, <Tensor>, <Tensor>)", "sum(<Tensor>, [-1], True)"),
        *("<Tensor[]>[<index>]", "(<Tensor>, <int>)[0]", "maximum(<Tensor>, <Tensor>)"),
    ],
    "Tensor[]": ["[<Tensor>, <Tensor>]", "<Tensor[]>[:<int>]"],
}

WILD = {
    "int": [
        *("<Tensor>.position(<Dimname>)", "<Tensor>.size(<int>)", "<Tensor>.meta.ndim"),
        *("len(<any>)", "max(<int>, <int>)", "(<any>, <int>)[1]", "(<int>, 1)[(0, 1)[0]]"),
    ],
    "float": ["sqrt(<number>)", "(<number> ** <number>)", "atan2(<float>, <int>)", "(inf - inf)"],
    "Scalar": ["<int>", "<float>", "<bool>", "(<Scalar> - <float>)", "<Tensor>.item()"],
    "bool": [
        *("(<any> == <any>)", "(<any> is None)", "(<optional> == <any>)", "<any>.is_floating"),
        *("(<float[]> != <float[]>)", "(<Dimname[]> == <Dimname[]>)", "(<any> in (None, <any>))"),
    ],
    "int[]": ["<Tensor>.positions(<Dimname[]>)", "[]", "(<int>,)", "(<int[]> * <int>)"],
    "float[]": ["[<int>, <float>]", "<int[]>"],
    "Dimname[]": ["[<Dimname>, <str>]", "<Dimname[]>[1:]"],
    "Dimname": ["<Dimname[]>[0]"],
    "Device": ["<Tensor>.device"],
    "ScalarType": [
        *("<Tensor>.dtype", "<Tensor>.compute_dtype"),
        "promote_types(<ScalarType>, <ScalarType>)",
    ],
    "element": [
        *_infix("operand", ("&", "|", "//", "%", "**"), "operand"),
        *("(~<operand>)", "<mask>", "(<element>, 1)[0]", "[<tensor>][0]", "<tensor>.meta"),
        *("gelu(<element>, approximate=<str>)", "clamp(<element>, <maybe>, <number>)"),
        *("add(<operand>, <operand>, alpha=<number>)", "<unary>(<number>)", "<number>"),
    ],
    "mask": ["<bool>", "<element>", "(<operand> < <element> <= <operand>)", "(<bool> or <mask>)"],
    "Tensor": [
        *("<Tensor>.view(<int[]>)", "cat(<Tensor[]>, <int>)", "<Tensor>.to(<ScalarType>)"),
        *("zeros(<int[]>, dtype=<maybe>, device=<maybe>)", "topk(<Tensor>, <int>).values"),
        *("linear(<Tensor>, <Tensor>, <maybe>)", "sum(<Tensor>, <any>)", "var(<Tensor>, <any>)"),
        *("max_pool2d(<Tensor>, <any>)", "clamp(<Tensor>, <maybe>, <Scalar>)", "<Tensor>.meta"),
        *("<callee>(<Tensor>)", "<callee>(<Tensor>, <any>)", "<Tensor>.clone().add_(<number>)"),
        *("(<any>, <Tensor>)[1]", "(<Scalar> < <Tensor>)", "(<Tensor> ** <Scalar>)"),
    ],
    "Tensor[]": ["<Tensor[]>.meta", "(<Tensor>, <Tensor>)", "<Tensor>.chunk(<int>)", "[]"],
}

_CHOICES = {
    "operand": ["<element>", "<element>", "<number>"],
    "amount": ["<total>", "<number>"],
    "number": ["<int>", "<float>", "<Scalar>", "0.1", "pi"],
    "unary": _UNARY.split(),
    "division": _DIVISIONS,
    "rounding": ["//", "%"],
    "exponent": ["0", "1", "2", "3", "5", "2.0", "0.5", "1.5", "-1", "-2"],
    "index": ["0", "0", "-1", "1"],
    "whole": ["1", "5", "255"],
    "maybe": ["None", "<optional>", "<any>"],
}
_ANY = (*VALUES, "int[]", "float[]", "Dimname[]", "Tensor", "Tensor[]")
_ODD_ONES = ("None", "()", "<optional>", "(<any>, <any>)", "(<any> if <bool> else <maybe>)")
_HOLE = re.compile(r"<(\w+(?:\[\])?)>")


class Grammar:
    def __init__(self, random, arguments, *, is_wild, helpers=(), callees=(), reductions=()):
        """`helpers` are pointwise ops of one tensor, and `callees` any ops."""
        self._random, self._is_wild = random, is_wild
        self._arguments = list(arguments)
        self._lets = []
        self._tests = 0
        self._masks = [each.name for each in arguments if each.is_mask]
        self._words = {
            "helper": helpers or ["abs"],
            "callee": callees or ["abs"],
            "reduction": reductions,
            "condition": [*self._masks, "<mask>"],
            "optional": [each.name for each in arguments if each.is_optional] or ["None"],
        }

    def define(self, name, kind):
        self._lets.append((name, kind))

    def write(self, kind, depth=3):
        production = self._production(kind, depth)
        inner = depth if kind in _CHOICES or kind == "condition" else depth - 1
        return _HOLE.sub(lambda hole: self.write(hole[1], inner), production)

    def _production(self, kind, depth):
        random = self._random
        if words := self._words.get(kind) or _CHOICES.get(kind):
            return random.choice(words)
        if kind == "tensor":
            return random.choice(self._named("Tensor") or ["zeros([1])"])
        if kind == "any" or (self._is_wild and depth > 0 and random.random() < 0.01):
            is_odd = depth > -2 and random.random() < 0.2
            return random.choice(_ODD_ONES) if is_odd else f"<{random.choice(_ANY)}>"
        productions = TAME.get(kind, [])
        if self._is_wild and random.random() < 0.3:
            productions = WILD.get(kind, productions)
        if depth > 0 and self._tests < 2 and random.random() < 0.08:
            self._tests += kind in ("element", "mask", "total")  # each doubles the kernels
            return f"(<{kind}> if <bool> else <{kind}>)"
        # Settings stay short, so that most of a formula works on elements.
        goes_on = 0.6 if kind in VALUES else 0.8 if depth == 1 else 1
        if productions and depth > 0 and random.random() < goes_on:
            return random.choice(productions)
        return self._leaf(kind)

    def _leaf(self, kind):
        random = self._random
        declared = "Tensor" if kind in ("element", "bits") else kind
        names = self._named(declared) + [name for name, own in self._lets if own == kind]
        guarded = [each for each in self._arguments if each.kind == declared and each.is_optional]
        if guarded and random.random() < 0.3:
            name = random.choice(guarded).name
            return f"({self._leaf(kind)} if {name} is None else {name})"
        if kind == "mask":
            # Alone, or with only other arguments, a bool tensor is a number like any other.
            beside = "" if self._is_wild else f" {random.choice('&|')} (<tensor> > <number>)"
            names += [f"({name}{beside})" for name in self._masks]
        if names and (declared == "Tensor" or random.random() < 0.7):
            return random.choice(names)
        return self._constant(kind)

    def _constant(self, kind):
        random = self._random
        if kind in VALUES:
            is_extreme = self._is_wild and random.random() < 0.1
            values = VALUES[kind] + EXTREMES.get(kind, ()) * is_extreme
            text = written(random.choice(values), kind)
            return f"({text})" if text.startswith("-") else text
        if kind == "total":
            if random.random() < 0.15:
                return f"sum({self.write('mask', 2)})"
            return f"<reduction>({self.write('element', 2)})"
        if kind == "mask":
            return f"(<tensor> {random.choice(_COMPARISONS)} <number>)"
        if kind.endswith("[]"):
            return f"[{self._leaf(kind[:-2])}, {self._leaf(kind[:-2])}]"
        return "zeros([1])"

    def _named(self, kind):
        fitting = (each for each in self._arguments if each.kind == kind and not each.is_mask)
        return [each.name for each in fitting if not each.is_optional]
