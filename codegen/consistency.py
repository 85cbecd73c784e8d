"""Checks that an entry's keys agree with each other and with its signature."""

import re
from collections.abc import Iterator

from .catalogue import Catalogue
from .diagnostics import MistakeError, quoted, suggest
from .entry import WINDOW_FLAGS, Entry
from .overloads import find_dtype_overload
from .signature import BOOL, DTYPE, INT, TENSOR, Base, Type

MAX_LETS = 256

# What the runtime reads as each, with the hint for other text. A back end that a program registers
# may be missing when a call needs its default, so a default cannot name one.
_DEFAULT_TEXTS = {
    Base.DEVICE: (
        re.compile(r"(cpu|meta)(:0)?|cuda(:(25[0-5]|2[0-4][0-9]|1?[0-9]?[0-9]))?"),
        'use "cpu", "meta", "cuda" or "cuda:1"; for other back ends, \'Device? device=None\'',
    ),
    Base.DIMNAME: (
        re.compile(r"(?![0-9])[\w\x80-\U0010ffff]+"),
        "a dimension's name is an identifier",
    ),
}

_MISNAMED_OPTIONS = {
    **dict.fromkeys(("axis", "axes", "dims"), "a reduction runs over the argument named 'dim'"),
    **dict.fromkeys(("keepdims", "keep_dim", "keep_dims"), "name it 'keepdim'"),
    "reduction": "only a pointwise op reduces by its 'reduction' argument",
}
_MISNAMED_WINDOW_OPTIONS = {
    **{f"{name}s": f"name it '{name}'" for name in ("stride", "padding", "dilation")},
    **dict.fromkeys(("pad", "pads"), "name it 'padding'"),
    "ceil": "name it 'ceil_mode'",
    "dim": "windows slide over the last dimensions",
    "divisor_override": "divide the formula's sum by it",
    "reduction": _MISNAMED_OPTIONS["reduction"],
}
_BODIES_OF_KEY = {
    "let": ("pointwise", "reduce", "window", "composite"),
    "infer": ("kernels",),
    "shape": ("kernels", "any"),
    "folds_casts": ("kernels",),
    "crosses_devices": ("kernels",),
    "runs_when_empty": ("kernels",),
    "runs_in_place": ("kernels",),
}


def find_inconsistencies(entry: Entry, catalogue: Catalogue) -> Iterator[MistakeError]:
    yield from _keys(entry)
    if "autocast" in entry.locations:
        yield from _policy(entry, catalogue)
    yield from _defaults(entry)
    if entry.grads:
        yield from _grad_names(entry)
    if entry.is_formula:
        yield from _formula_signature(entry)
    if entry.body_kind == "kernels":
        yield from _kernel_results(entry)


def _keys(entry: Entry) -> Iterator[MistakeError]:
    at = entry.locations
    for key, bodies in _BODIES_OF_KEY.items():
        if key in at and entry.body_kind not in bodies:
            message = f"'{key}' has no use with the body '{entry.body_kind}'"
            yield MistakeError(at[key], message, "remove it")
    if entry.parts and entry.body_kind not in ("kernels", "any"):
        message = f"with the body '{entry.body_kind}', 'grad' must map arguments to their gradients"
        yield MistakeError(at["grad"], message, "write it as 'grad: {x: grad * 2}'")
    if len(entry.lets) > MAX_LETS:
        yield MistakeError(at["let"], f"an entry has at most {MAX_LETS} lets", "split the op")
    dtype = entry.dtype_argument
    if dtype and dtype.default and dtype.default.type.present == DTYPE:
        default = (dtype.default.operands or (dtype.default,))[0].value
        if default not in (None, *entry.dtypes):
            message = f"the default {default} is not among the op's dtypes"
            yield MistakeError(entry.locate(dtype), message, "change it, or the key 'dtypes'")
    if entry.operator and not entry.is_builtin:
        yield MistakeError(at["operator"], "only built-in ops have operators", "remove the key")
    if entry.in_place and not entry.can_be_in_place:
        message = "an in-place form needs a first argument and one result, both of type Tensor"
        yield MistakeError(at["in_place"], message, "remove the key")


def _defaults(entry: Entry) -> Iterator[MistakeError]:
    for argument in entry.signature.arguments:
        if (value := argument.default) and argument.type.base in _DEFAULT_TEXTS:
            pattern, hint = _DEFAULT_TEXTS[argument.type.base]
            while value.operands:
                value = value.operands[0]
            if isinstance(value.value, str) and not pattern.fullmatch(value.value):
                message = f"the default {quoted(value.value)} is not a {argument.type.base}"
                yield MistakeError(entry.locate(argument), message, hint)


def _grad_names(entry: Entry) -> Iterator[MistakeError]:
    signature = entry.signature
    lets = [*entry.lets] if entry.is_formula else []
    for name in ("grad", "result"):
        if signature.find(name) or name in lets:
            message = f"'{name}' has a meaning of its own under 'grad'"
            yield MistakeError(entry.locations["grad"], message, f"rename the other '{name}'")
    if not any(result.is_tensor for result in signature.results):
        yield MistakeError(entry.locations["grad"], "the op returns no tensor", "remove the key")
    known = [*(argument.name for argument in signature.tensors), *lets]
    seen = set()
    for names, code in entry.grads.items():
        at = code.text.location
        if entry.body_kind == "window" and not entry.is_constant_in(names[0]):
            message = "the gradient of a window formula is derived, and can only be set to 'none'"
            yield MistakeError(at, message, "state it in a pointwise op, and call that")
        elif entry.is_formula and names[1:]:
            yield MistakeError(at, "a formula's gradients stand alone", "give each its own line")
        for name in names:
            if name not in known:
                message = f"only tensors have gradients, and {quoted(name)} is not one of the op's"
                hint = "inside braces, a call with commas needs quotes" if ")" in name else ""
                yield MistakeError(at, message, hint or suggest(name, known))
            elif name in seen:
                yield MistakeError(at, f"{quoted(name)} has two gradients", "keep one")
            seen.add(name)


def _policy(entry: Entry, catalogue: Catalogue) -> Iterator[MistakeError]:
    policy, at = entry.autocast, entry.locations["autocast"]
    arguments = entry.signature.arguments
    if policy in ("set_dtype", "append_dtype") and not (arguments and arguments[0].is_tensor):
        yield MistakeError(at, f"{policy} needs a tensor as the first argument", "try fp32")
    if policy == "set_dtype" and not (entry.dtype_argument and entry.dtype_argument.type.optional):
        hint = "add 'ScalarType? dtype=None' to the signature, or use fp32"
        yield MistakeError(at, "set_dtype needs an optional 'dtype' argument", hint)
    if policy == "append_dtype" and not find_dtype_overload(entry, catalogue):
        hint = "add an overload with the same arguments and then '*, ScalarType dtype'"
        yield MistakeError(at, "append_dtype needs an overload that ends in a dtype", hint)
    if policy == "banned" and not entry.instead:
        yield MistakeError(at, "a banned op must name the safe one", "add 'instead: other_op'")
    if entry.instead:
        at = entry.locations["instead"]
        if policy != "banned":
            yield MistakeError(at, "'instead' is only for banned ops", "remove it")
        elif not _names_another_op(entry, catalogue):
            others = (name for name in catalogue.names if name != entry.signature.name)
            message = f"unknown op {quoted(entry.instead)}, or the banned one itself"
            yield MistakeError(at, message, suggest(entry.instead, others))


def _names_another_op(entry: Entry, catalogue: Catalogue) -> bool:
    name, _, overload = entry.instead.split("::")[-1].partition(".")
    if catalogue.is_broken(name):
        return True
    others = (callee.entry for callee in catalogue.overloads(name, entry))
    return any(
        other is not entry and overload in ("", other.signature.overload) for other in others
    )


def _formula_signature(entry: Entry) -> Iterator[MistakeError]:
    signature, kind = entry.signature, entry.body_kind
    if signature.result_type != TENSOR or not signature.new_results:
        at = entry.locate(signature.results[0]) if signature.results else entry.locations[kind]
        yield MistakeError(at, f"a {kind} op returns one new Tensor", "write '-> Tensor'")
    if all(argument.type != TENSOR for argument in signature.arguments):
        message = f"a {kind} op needs an argument of type Tensor"
        yield MistakeError(entry.func.locate(0), message, "add one, or use another body")
    for argument in signature.tensors:
        if argument.type.is_list:
            message = f"a {kind} op cannot take a list of tensors"
            yield MistakeError(entry.locate(argument), message, "use 'composite' or 'kernels'")
        if argument.mutated:
            hint = "drop the mark: the in-place form is derived"
            yield MistakeError(entry.locate(argument), "a formula changes no argument", hint)
    if kind == "reduce":
        yield from _reduction_arguments(entry)
    elif kind == "window":
        yield from _window_arguments(entry)
    elif reduction := signature.find("reduction"):
        default = reduction.default
        if reduction.type != INT or (default and default.value not in range(3)):
            message = "'reduction' is an int: 0 for none, 1 for the mean or 2 for the sum"
            yield MistakeError(entry.locate(reduction), message, "write 'int reduction=1'")


def _ignored_arguments(entry: Entry, hints: dict[str, str]) -> Iterator[MistakeError]:
    written = " ".join(code.line for code in (entry.code, *entry.lets.values()))
    for argument in entry.signature.arguments:
        name = argument.name
        if name in hints and not re.search(rf"\b{name}\b", written):
            yield MistakeError(entry.locate(argument), f"'{name}' would be ignored", hints[name])


def _window_arguments(entry: Entry) -> Iterator[MistakeError]:
    yield from _ignored_arguments(entry, _MISNAMED_WINDOW_OPTIONS)
    kernel = entry.signature.find("kernel_size")
    if not kernel or str(kernel.type) not in ("int[1]", "int[2]", "int[3]"):
        at = entry.locate(kernel) if kernel else entry.locations["window"]
        message = "a window op needs 'int[N] kernel_size', where N is 1, 2 or 3"
        yield MistakeError(at, message, "N is how many dimensions the windows slide over")
        return
    for argument in entry.window_arguments:
        wanted = str(BOOL if argument.name in WINDOW_FLAGS else kernel.type)
        if str(argument.type.present if argument.name == "stride" else argument.type) != wanted:
            message = f"'{argument.name}' must be {wanted}, but is {argument.type}"
            yield MistakeError(entry.locate(argument), message, "change its type")


def _reduction_arguments(entry: Entry) -> Iterator[MistakeError]:
    dim, keepdim = entry.signature.find("dim"), entry.signature.find("keepdim")
    yield from _ignored_arguments(entry, _MISNAMED_OPTIONS)
    if dim and dim.type.base not in (Base.INT, Base.DIMNAME):
        message = f"'dim' must be made of int or Dimname, but is {dim.type}"
        yield MistakeError(entry.locate(dim), message, "try 'int[1]? dim=None'")
    if keepdim and keepdim.type != BOOL:
        message = f"'keepdim' must be bool, but is {keepdim.type}"
        yield MistakeError(entry.locate(keepdim), message, "write 'bool keepdim=False'")


def _kernel_results(entry: Entry) -> Iterator[MistakeError]:
    signature = entry.signature
    written = {a.alias for a in signature.arguments if a.mutated and a.type == Type(Base.TENSOR)}
    for result in signature.results:
        if result.type != TENSOR or (result.alias and result.alias not in written):
            message = "a back end's kernel gives only new tensors, and arguments that it changes"
            hint = "for views, lists and numbers use 'kernels: {any: f}'"
            yield MistakeError(entry.locate(result), message, hint)
    shape_will_do = entry.shape and len(signature.new_results) == 1
    if signature.new_results and not entry.infer and not shape_will_do:
        hint = "name a C++ function in 'infer', or give the result's sizes in 'shape'"
        yield MistakeError(entry.locations["kernels"], "the kernels need a shape rule", hint)
