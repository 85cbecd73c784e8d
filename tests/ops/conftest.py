from .support.tally import TALLY


def pytest_terminal_summary(terminalreporter):
    if TALLY.opinfos:
        terminalreporter.section("PyTorch's OpInfo samples")
        for line in TALLY.lines():
            terminalreporter.line(line)
