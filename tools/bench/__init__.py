"""Times opsmith beside its peers. suites.py has the rows, and measure.py the method."""
