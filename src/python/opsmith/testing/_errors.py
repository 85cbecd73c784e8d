"""The ways in which a check ends without a pass."""

# What an op raises.
OP_ERRORS = (ValueError, TypeError, IndexError, MemoryError, RuntimeError)


class CheckError(AssertionError):
    """The op has a fault."""


class NotRunError(Exception):
    """The check could not judge this call, which says nothing about the op."""


class InapplicableError(NotRunError):
    """There is nothing to judge in this call, which is a gap only if the same holds for all."""
