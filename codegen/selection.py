"""Reads op selections, and cuts the built-in library down to them.

Which ops the selected ones need is left to the linker, since only it sees the calls that
hand-written kernels make.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from .diagnostics import Diagnostics, MistakeError, quoted, suggest
from .document import read_document
from .forms import FLAG, TEXT, as_mapping, one_or_more
from .keys import ENTRY_KEYS, SCHEMA_KEYS, Key, Keys, read_root
from .model import Composite, Formula, Gradient, Library, Op, Selection
from .signature import DTYPE, DTYPES, Expression

_KEYS: Keys = {
    "version": SCHEMA_KEYS["version"],
    "dtypes": ENTRY_KEYS["dtypes"],
    "gradients": Key(FLAG, "Builds the gradients of the ops too."),
    "ops": Key(one_or_more(TEXT), "The ops to build.", "add 'ops:' with a list of names"),
}

# Ops make these for themselves.
_MASKS_AND_INDICES = frozenset({"bool", "int64"})


@dataclass
class _Wishes:
    ops: set[Op] = field(default_factory=set)
    dtypes: set[str] = field(default_factory=lambda: {"float32"})  # narrower floats compute in it
    gradients: bool = False


def select(library: Library, paths: Sequence[Path]) -> Library:
    """The library for all that these files list. Raises SchemaError with a file's mistakes."""
    wishes = _Wishes()
    for path in paths:
        diagnostics = Diagnostics()
        with diagnostics.attempt():
            _read(path, library, wishes, diagnostics)
        diagnostics.raise_if_any()

    computed = wishes.dtypes | _dtypes_of_parts(wishes.ops, library)
    if wishes.gradients:
        computed.add("float64")  # some gradients are totalled in it
    selection = Selection(
        name=" and ".join(path.name for path in paths),
        entries=frozenset(op.entry for op in wishes.ops),
        dtypes=tuple(dtype for dtype in DTYPES if dtype in computed | _MASKS_AND_INDICES),
        computed_dtypes=tuple(dtype for dtype in DTYPES if dtype in computed),
        has_gradients=wishes.gradients,
    )
    return replace(
        library, ops=tuple(_trimmed(op, selection) for op in library.ops), selection=selection
    )


def _read(path: Path, library: Library, wishes: _Wishes, diagnostics: Diagnostics) -> None:
    root = as_mapping(read_document(path, diagnostics, "selection"), "a selection")
    values = read_root(root, _KEYS, diagnostics)
    wishes.dtypes.update(values.get("dtypes", DTYPES))
    wishes.gradients |= values.get("gradients", False)
    by_name = _by_name(library)
    for text in values.get("ops", ()):
        with diagnostics.attempt():
            name = text.value.strip().removeprefix(f"{library.namespace}::")
            if name not in by_name:
                message = f"no built-in op is named {quoted(name)}"
                is_list = "," in name or " " in name
                hint = "write a list as [exp, sin]" if is_list else suggest(name, by_name)
                raise MistakeError(text.location, message, hint)
            wishes.ops.update(by_name[name])


def _by_name(library: Library) -> dict[str, list[Op]]:
    """`add` is all of its overloads, `add.Tensor` one, and `add.` the one without a name."""
    found: dict[str, list[Op]] = {}
    for op in library.ops:
        name, overload = op.signature.name, op.signature.overload
        for form in (name, f"{name}_") if op.entry.has_in_place else (name,):
            found.setdefault(form, []).append(op)
            found[f"{form}.{overload}"] = [op]
    return found


def _dtypes_of_parts(ops: Iterable[Op], library: Library) -> set[str]:
    """Those that the composites among these ops and their parts name."""
    by_entry = {op.entry: op for op in library.ops}
    seen, waiting, dtypes = set(ops), list(ops), set[str]()
    while waiting:
        body = waiting.pop().body
        if not isinstance(body, Composite):
            continue
        for expression in (body.result, *(value for _, value in body.lets)):
            dtypes.update(_passed_dtypes(expression))
        parts = {by_entry[callee.entry] for callee in body.callees} - seen
        seen |= parts
        waiting += parts
    return dtypes


def _passed_dtypes(expression: Expression, *, is_passed: bool = False) -> Iterator[str]:
    if is_passed and expression.is_literal and expression.type == DTYPE:
        yield str(expression.value)
    is_passed = expression.kind == "call" or (is_passed and expression.type.present == DTYPE)
    for operand in expression.operands:
        yield from _passed_dtypes(operand, is_passed=is_passed)


def _trimmed(op: Op, selection: Selection) -> Op:
    op = replace(op, selection=selection)
    if not selection.has_gradients:
        op = replace(op, gradient=Gradient("Constant"), is_differentiable=False)
    # A window widens its long sums.
    may_widen = op.entry.body_kind == "window" or _may_widen_for_tests(op)
    if "float64" not in selection.dtypes and not may_widen:
        op = replace(op, omitted_types=("float64",))
    return op


def _may_widen_for_tests(op: Op) -> bool:
    """A formula compares in float64 what its own compute type could not hold."""
    return isinstance(op.body, Formula) and any(
        variant.tests_floats
        or any(operand.role == "tested" for operand in variant.tensors)
        or any(operand.role != "value" for operand in variant.scalars)
        for variant in op.body.variants
    )
