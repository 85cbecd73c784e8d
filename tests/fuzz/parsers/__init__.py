"""Fuzzers of what the generator parses. tools/fuzz runs them.

Every input is a whole schema or selection, so `opsmith check` repeats a finding.
"""
