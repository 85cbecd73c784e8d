"""The suites, by the names that the command line knows."""

from . import attention, calls, convolution, gemm, memory, models, odd, resample, scaling, training

SUITES = {
    "cpp": calls.CPP,
    "python": calls.PYTHON,
    "fused": calls.FUSED,
    "bridge": calls.BRIDGE,
    "torchcall": calls.BRIDGED_CALL,
    "memory": memory.SUITE,
    "gemm": gemm.SUITE,
    "conv": convolution.SUITE,
    "models": models.SUITE,
    "training": training.SUITE,
    "odd": odd.SUITE,
    "attention": attention.SUITE,
    "resample": resample.SUITE,
    "scaling": scaling.SUITE,
}
