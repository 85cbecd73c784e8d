import pytest

import opsmith

from .support.tally import TALLY


def pytest_terminal_summary(terminalreporter):
    if TALLY.opinfos:
        terminalreporter.section("PyTorch's OpInfo samples")
        for line in TALLY.lines():
            terminalreporter.line(line)


@pytest.fixture(autouse=True)
def _restore_thread_count():
    before = opsmith.get_num_threads()
    yield
    opsmith.set_num_threads(before)
