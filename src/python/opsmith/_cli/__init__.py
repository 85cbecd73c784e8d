"""The opsmith command. It exits with 0, with 1 if the work failed, and with 2 on a wrong use."""

import os
import signal
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from .arguments import parse_arguments
from .errors import CommandError


def main(arguments: Sequence[str] | None = None) -> int:
    args = parse_arguments(list(sys.argv[1:] if arguments is None else arguments))
    try:
        with _unwinding_when_terminated():
            args.run(args)
        sys.stdout.flush()
    except CommandError as error:
        print(error, file=sys.stderr)
        return 1
    except BrokenPipeError:
        # As in `opsmith ops | head`. Python flushes once more as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    except OSError as error:
        problem = f"{error.filename}: {error.strerror}" if error.filename else str(error)
        print(CommandError.of(problem), file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    return 0


@contextmanager
def _unwinding_when_terminated() -> Iterator[None]:
    """As Ctrl-C does, so that compilers are stopped and partial files removed."""
    previous = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, previous)
