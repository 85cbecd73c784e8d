"""The suites, by the names that the command line knows."""

from . import (
    attention,
    calls,
    convolution,
    epilogues,
    gemm,
    memory,
    models,
    odd,
    quantized,
    scaling,
    training,
)

SUITES = {
    "cpp": calls.CPP,
    "python": calls.PYTHON,
    "fused": calls.FUSED,
    "bridge": calls.BRIDGE,
    "torchcall": calls.BRIDGED_CALL,
    "memory": memory.SUITE,
    "gemm": gemm.SUITE,
    "conv": convolution.SUITE,
    "epilogue": epilogues.SUITE,
    "int8": quantized.SUITE,
    "models": models.SUITE,
    "training": training.SUITE,
    "odd": odd.SUITE,
    "attention": attention.SUITE,
    "scaling": scaling.SUITE,
}
