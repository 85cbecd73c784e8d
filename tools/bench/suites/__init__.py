"""The suites, by the names that the command line knows."""

from . import (
    attention,
    calls,
    convolution,
    gemm,
    memory,
    models,
    odd,
    primitives,
    resample,
    scaling,
    scatter,
    sequence,
    training,
)

SUITES = {
    "cpp": calls.CPP,
    "python": calls.PYTHON,
    "fused": calls.FUSED,
    "bridge": calls.BRIDGE,
    "torchcall": calls.BRIDGED_CALL,
    "memory": memory.SUITE,
    "primitives": primitives.SUITE,
    "scatter": scatter.SUITE,
    "gemm": gemm.SUITE,
    "conv": convolution.SUITE,
    "models": models.SUITE,
    "training": training.SUITE,
    "odd": odd.SUITE,
    "attention": attention.SUITE,
    "sequence": sequence.SUITE,
    "resample": resample.SUITE,
    "scaling": scaling.SUITE,
}
