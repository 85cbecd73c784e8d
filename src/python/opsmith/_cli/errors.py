"""How a command fails."""

from collections.abc import Iterable


class CommandError(Exception):
    """Its text is all that the user sees: there is no traceback."""

    @classmethod
    def of(cls, problem: str) -> "CommandError":
        """An error that has no place in a file."""
        return cls(f"opsmith: error: {problem}")


def unknown_op(name: str, known: Iterable[str]) -> CommandError:
    import difflib

    close = difflib.get_close_matches(name, sorted(known), n=1)
    hint = f"; did you mean '{close[0]}'?" if close else ""
    return CommandError.of(f"there is no op named '{name}'{hint}")
