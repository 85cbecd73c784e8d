"""How a command fails."""


class CommandError(Exception):
    """Its text is all that the user sees: there is no traceback."""

    @classmethod
    def of(cls, problem: str) -> "CommandError":
        """An error that has no place in a file."""
        return cls(f"opsmith: error: {problem}")
