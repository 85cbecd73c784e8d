"""Checks an op's backward pass against finite differences, and against itself."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

import opsmith

from .._native import DType, Tensor
from ._call import Call
from ._compare import PRECISIONS, Expectation, coarsest, like
from ._errors import OP_ERRORS, CheckError, InapplicableError, NotRunError
from ._outputs import Array, Output, Outputs, label_results, read_outputs, values_of

_ELEMENTS = 12  # of each argument, beside one move of them all
_CONCLUSIVE = 0.1  # the largest share of the gradient that the doubt about a slope may be


def check_gradient(call: Call, *names: str) -> None:
    """The gradients of these arguments are the slopes of the op's results."""
    results, gradients = _backward(call, names)
    plain = call.run()
    Expectation(call, lambda each: _only(each.run(), results), "that with no gradient").verify(
        results
    )
    dtype = coarsest(
        [*(call.tensors[n].dtype for n in names), *(r.dtype for r in results.values())]
    )
    if dtype.itemsize < DType.float32.itemsize:
        raise NotRunError("16 bits are too few for finite differences")
    noise = max(PRECISIONS[dtype].epsilon, call.op.model.entry.test.tolerance)
    for name in names:
        slopes = _Slopes(call, name, _only(plain, results), noise, PRECISIONS[dtype].smallest)
        slopes.verify(gradients[_label(name)].values)


def check_gradient_dtype(call: Call, dtype: DType, wider: DType, *names: str) -> None:
    """The gradients in `dtype` are those in `wider`."""

    def widened(each: Call) -> Outputs:
        return _backward(each.cast(dtype, wider), names)[1]

    _verify(call, widened, f"in {wider.name}", _backward(call, names)[1])


def check_gradient_device(call: Call, device: str, *names: str) -> None:
    """The gradients on `device` are those where the call's tensors are."""

    def at_home(each: Call) -> Outputs:
        return _backward(each, names)[1]

    _verify(call, at_home, f"on {call.device}", _backward(call.to(device), names)[1])


def _verify(call: Call, compute: Callable[[Call], Outputs], where: str, actual: Outputs) -> None:
    # The small elements of a gradient are often differences of large ones, as in softmax.
    Expectation(call, compute, f"that {where}", same_dtypes=False, typical=np.max).verify(actual)


def _label(name: str) -> str:
    return f"the gradient of {name}"


def _only(outputs: Outputs, wanted: Outputs) -> Outputs:
    return {label: outputs[label] for label in wanted}


@lru_cache(maxsize=16)
def _weights(label: str, sizes: tuple[int, ...]) -> Array:
    """A result's own gradient. Eighths are the same in every dtype."""
    random = np.random.default_rng([*label.encode()])
    return np.asarray(random.integers(4, 13, sizes) * random.choice([-1, 1], sizes) / 8)


def _backward(call: Call, names: tuple[str, ...]) -> tuple[Outputs, Outputs]:
    """The results that have a gradient, and the gradients of the named arguments."""
    used = call.private()
    leaves = {name: used.tensors[name].requires_grad_() for name in names}
    # An op may change a result, but not a leaf.
    used = used.with_tensors(lambda label, t: t.clone() if used.is_mutated(label) else t)
    with opsmith.enable_grad():
        results = {
            label: result
            for label, result in label_results(used.invoke()).items()
            if isinstance(result, Tensor) and result.requires_grad
        }
    if not results:
        raise InapplicableError(f"no result depends on {' or '.join(names)} through a gradient")
    outputs = read_outputs(results)
    for label, result in results.items():
        try:
            result.backward(like(result, _weights(label, result.shape)), retain_graph=True)
        except RuntimeError as error:
            if "has no gradient" not in str(error):
                raise
            # The trials of single arguments tell which one it is.
            gap = InapplicableError if names[1:] else NotRunError
            raise gap(f"the op has no gradient for {' or '.join(names)}") from None
    gradients = {
        _label(name): Output(np.zeros(leaf.shape), leaf.dtype)
        if leaf.grad is None
        else Output.of(leaf.grad)
        for name, leaf in leaves.items()
    }
    return outputs, gradients


@dataclass(frozen=True)
class _Slopes:
    """Measures how the weighted sum of the results changes with one argument."""

    call: Call
    name: str
    centre: Outputs
    noise: float  # the relative error of a result
    smallest: float  # below which a result has no digits to spare

    def verify(self, gradient: Array) -> None:
        point = values_of(self.call.tensors[self.name])
        if not point.size:
            raise InapplicableError(f"{self.name} is empty")
        # This step balances the error of rounding against that of curvature.
        step = self.noise ** (1 / 3) / 2
        typical = np.nan_to_num(np.abs(gradient), posinf=0).mean()
        has_holes = not all(np.isfinite(output.values).all() for output in self.centre.values())
        is_conclusive = False
        for where, direction in _directions(point):
            with np.errstate(all="ignore"):
                claimed = np.sum(gradient * direction, where=direction != 0)
            if has_holes and not np.isfinite(claimed):
                continue  # outside the op's domain, any gradient will do
            length = float(np.linalg.norm(direction))
            # A fine staircase looks like a slope, so a mismatch must survive a shorter step.
            for each in (step, step / 16):
                with np.errstate(all="ignore"):
                    slope, doubt = self._measure(point, direction, each)
                size = max(abs(slope), typical * length)
                if not np.isfinite(slope + doubt) or abs(claimed - slope) <= doubt + step * size:
                    is_conclusive |= doubt <= _CONCLUSIVE * size or size == 0
                    break
            else:
                raise CheckError(
                    f"{_label(self.name)} {where} is {claimed / length:.6g}, "
                    f"but finite differences give {slope / length:.6g}"
                )
        if not is_conclusive:
            raise NotRunError(f"the op is too rough in {self.name} for finite differences")

    def _measure(self, point: Array, direction: Array, step: float) -> tuple[float, float]:
        """The slope along `direction`, and how far kinks, steps and rounding may have moved it."""
        try:
            moved = [self._run(point + share * step * direction) for share in (-1, -0.5, 0.5, 1)]
        except OP_ERRORS:
            return np.nan, np.nan  # it left the op's domain
        slope = doubt = 0.0
        for label, output in self.centre.items():
            centre = output.values
            far_left, left, right, far_right = (each[label].values for each in moved)
            if any(each.shape != centre.shape for each in (far_left, left, right, far_right)):
                return np.nan, np.nan
            near, far = (right - left) / step, (far_right - far_left) / (2 * step)
            bend = np.abs(far_right - 2 * centre + far_left) / step
            sizes = np.nan_to_num(np.abs(centre), posinf=0)
            typical = sizes.sum() / max(sizes.size, 1)
            rounding = 4 * (self.noise * (sizes + typical) + self.smallest) / step
            # What is constant adds nothing, even if it is infinite.
            is_moved = (far_left != centre) | (far_right != centre)
            is_moved &= ~(np.isnan(centre) & np.isnan(far_left) & np.isnan(far_right))
            weights = _weights(label, centre.shape)
            slope += np.sum(weights * near, where=is_moved)
            doubts = np.abs(weights) * (bend + 2 * np.abs(near - far) + rounding)
            doubt += np.sum(doubts, where=is_moved) + np.max(rounding, initial=0)
        return slope, doubt

    def _run(self, values: Array) -> Outputs:
        return self.call.with_tensors(
            lambda label, tensor: like(tensor, values) if label == self.name else tensor
        ).run()


def _directions(point: Array) -> Iterator[tuple[str, Array]]:
    """Single elements, with the first and the last among them, and then all at once."""
    random = np.random.default_rng(0)
    scales = np.asarray(np.maximum(np.nan_to_num(np.abs(point), posinf=0), 1))
    chosen = dict.fromkeys([0, point.size - 1, *random.permutation(point.size)[:_ELEMENTS]])
    for place in chosen:
        direction = np.zeros(point.shape)
        direction.flat[place] = scales.flat[place]
        yield f"at {[int(i) for i in np.unravel_index(place, point.shape)]}", direction
    yield "along a random direction", scales * random.uniform(-1, 1, point.shape)
