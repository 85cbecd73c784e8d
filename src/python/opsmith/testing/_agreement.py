"""Checks a call against the same one made another way."""

import re

import numpy as np

from .._autocast import autocast
from .._codegen.model import Formula, Kernels
from .._native import Device, DType, Tensor
from ._call import Call
from ._compare import Expectation
from ._errors import OP_ERRORS, CheckError, InapplicableError, NotRunError
from ._expressions import evaluate
from ._formulas import compute_formula
from ._outputs import Output, Outputs, describe, label_results, read_outputs

ELIGIBLE = (DType.float16, DType.bfloat16, DType.float32)


def check_shape(call: Call) -> None:
    """The results have the sizes that the `shape` key states, and that meta foresees."""
    real = label_results(call.private().invoke())
    body = call.op.model.body
    if isinstance(body, Kernels) and body.shape:
        stated = evaluate(body.shape, call.with_defaults(), call.op.library)
        label, result = next((k, v) for k, v in real.items() if isinstance(v, Tensor))
        if list(result.shape) != stated:
            raise CheckError(f"{label} is {_geometry(result)}, but the shape key gives {stated}")

    on_meta = call.to("meta")
    if on_meta.device != "meta" or not any(isinstance(each, Tensor) for each in real.values()):
        raise InapplicableError("meta has nothing to foresee")
    try:
        foreseen = label_results(on_meta.invoke())
    except OP_ERRORS as error:
        raise NotRunError(f"the op is refused on meta: {error}") from None
    if foreseen.keys() != real.keys():
        raise CheckError(f"there are {len(real)} results, but {len(foreseen)} on meta")
    for label, result in real.items():
        if isinstance(result, Tensor) and _geometry(result) != _geometry(foreseen[label]):
            raise CheckError(
                f"{label} is {_geometry(result)}, but on meta it is {_geometry(foreseen[label])}"
            )


def check_reference(call: Call) -> None:
    """The op gives what its `reference` does. A formula also gives what NumPy makes of it."""
    model = call.op.model
    body, reference = model.body, model.reference
    if not isinstance(body, Formula) and not reference:
        raise InapplicableError("the entry has no reference")

    def by_numpy(each: Call) -> Outputs:
        assert isinstance(body, Formula)
        values = np.asarray(compute_formula(each, body), np.float64)
        return {"the result": Output(values, DType.float64)}

    def by_reference(each: Call) -> Outputs:
        assert reference
        try:
            returned = evaluate(reference, each.private().with_defaults(), each.op.library)
        except (*OP_ERRORS, ArithmeticError) as error:
            raise NotRunError(f"the reference fails: {error}") from None
        return read_outputs(label_results(returned))

    actual = read_outputs(label_results(call.private().invoke()))
    if isinstance(body, Formula):
        Expectation(call, by_numpy, "the formula in NumPy", same_dtypes=False).verify(actual)
    if reference:
        Expectation(call, by_reference, "the reference").verify(actual)


def check_dtype(call: Call, dtype: DType, wider: DType) -> None:
    """The op takes `dtype`, and gives what it does with `wider` in its place."""
    entry = call.op.model.entry
    try:
        actual = call.run()
    except OP_ERRORS as error:
        # Other bodies take what their parts take, and integers may just be out of range.
        if entry.body_kind == "kernels" and (dtype.is_floating_point or type(error) is TypeError):
            raise CheckError(f"dtypes has {dtype.name}, but the op refuses it: {error}") from None
        raise NotRunError(f"no call with {dtype.name} was found") from None
    # Integers wrap after each part of a composite, and bools do not count.
    is_comparable = dtype.is_floating_point or (entry.has_kernels and dtype != DType.bool)
    if dtype == wider or not is_comparable:
        return

    def widened(each: Call) -> Outputs:
        try:
            return each.cast(dtype, wider).run()
        except OP_ERRORS:
            raise NotRunError(f"{dtype.name} could not be compared with {wider.name}") from None

    Expectation(call, widened, f"that in {wider.name}", same_dtypes=False).verify(actual)


def check_autocast(call: Call, low: DType) -> None:
    """In a region, the op gives what it does outside with the casts of its policy."""
    entry = call.op.model.entry
    if entry.autocast == "banned":
        _check_banned(call, low)
        return

    def by_hand(each: Call) -> Outputs:
        return _apply_policy(each, low).run()

    try:
        by_hand(call)
    except OP_ERRORS as error:
        if not _is_accepted(call):
            raise InapplicableError(f"the op refuses these dtypes: {error}") from None
        raise CheckError(f"the op refuses what its policy casts to: {error}") from None
    used = call.private()
    with autocast(low):
        returned = used.invoke()
    has_free_parts = entry.autocast == "none" and not entry.has_kernels
    Expectation(
        call,
        by_hand,
        "that outside a region, with the policy's casts",
        same_dtypes=not has_free_parts,
        rounds_to=low if has_free_parts or entry.autocast == "fp16" else DType.float64,
    ).verify(used.outputs(returned))


def check_device(call: Call, device: str) -> None:
    """The op gives the same on `device` as where the call's tensors are."""
    used = call.to(device).private()
    returned = used.invoke()
    for label, result in label_results(returned).items():
        if isinstance(result, Tensor) and result.device.type != Device(device).type:
            raise CheckError(f"{label} is on {result.device}, but the arguments are on {device}")
    Expectation(call, Call.run, f"that on {call.device}").verify(used.outputs(returned))


def lacks_kernel(error: Exception) -> bool:
    """Whether an op that the call needs does not run on its back end."""
    return re.search(r"\bno kernel for\b", str(error)) is not None


def _geometry(tensor: Tensor) -> str:
    text = describe(tensor.dtype, tensor.shape)
    if not tensor.is_contiguous():
        strides = [s if n > 1 else 0 for s, n in zip(tensor.strides, tensor.shape, strict=True)]
        text += f" with strides {strides}"
    return f"{text} named {list(tensor.names)}" if any(tensor.names) else text


def _is_accepted(call: Call) -> bool:
    try:
        call.run()
    except OP_ERRORS:
        return False
    return True


def _check_banned(call: Call, low: DType) -> None:
    try:
        with autocast(low):
            call.run()
    except RuntimeError as error:
        if "banned" in str(error) and call.op.model.entry.instead in str(error):
            return
        raise
    raise CheckError("the op is banned, but ran in a region")


def _apply_policy(call: Call, low: DType) -> Call:
    policy = call.op.model.entry.autocast
    read = {label: t for label, t in call.tensors.items() if not call.is_mutated(label)}
    eligible = {label: tensor.dtype for label, tensor in read.items() if tensor.dtype in ELIGIBLE}
    if policy == "none" or not eligible:
        return call
    if policy in ("set_dtype", "append_dtype"):
        # The overload with a dtype may lack this one's defaults.
        arguments = call.with_defaults()
        applies = next(iter(read)) in eligible and arguments.get("dtype") is None
        return call.with_arguments(**arguments | {"dtype": DType.float32}) if applies else call
    target = low if policy == "fp16" else DType.float32
    if policy == "promote" and len({*eligible.values()}) == 1:
        return call
    return call.with_tensors(lambda label, t: t.to(target) if label in eligible else t)
