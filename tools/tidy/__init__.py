"""Runs clang-tidy for tools/lint."""
