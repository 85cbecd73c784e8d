"""Traces the compiler's and the linker's errors back to the entries of a schema."""

import re
from collections.abc import Iterator, Mapping

from .._codegen import Library, entry_at

_PLACE = re.compile(r"(?:\./)?(?P<file>[\w.]+):(?P<line>\d+):\d+: +(?P<text>.*)")
# An error inside a template lies in opsmith's header, and only its context in generated code.
_BLAME = ("error", "required from", "note: in instantiation")
# GNU's linkers say the first, and LLVM's the second.
_UNDEFINED = re.compile(r"undefined (?:reference to [`']|(?:hidden )?symbol: )([\w:]+)")
_NAMESPACE = re.compile(r"namespace ([\w:]+) \{")
_DECLARATION = re.compile(r".*? (\w+)\(.*\);")
_ROLES = {"infer": "shape rule", "cpu": "cpu kernel", "cuda": "cuda kernel"}


def explain_failure(library: Library, files: Mapping[str, str], messages: str) -> list[str]:
    """A report for each entry that the messages point to. `files` are the generated ones."""
    reports = [
        *_compile_errors(library, files, messages),
        *_link_errors(library, files["kernels.h"], messages),
    ]
    return list(dict.fromkeys(reports))


def _compile_errors(library: Library, files: Mapping[str, str], messages: str) -> Iterator[str]:
    for line in messages.splitlines():
        place = _PLACE.fullmatch(line)
        if not place or place["file"] not in files or not place["text"].startswith(_BLAME):
            continue
        if op := entry_at(library, files[place["file"]], int(place["line"])):
            yield op.location.report(
                "the code generated for this entry does not compile",
                "the compiler's own message is above",
            )


def _link_errors(library: Library, kernels_header: str, messages: str) -> Iterator[str]:
    undefined = set(_UNDEFINED.findall(messages))
    scope = ""
    for number, line in enumerate(kernels_header.split("\n"), start=1):
        if opening := _NAMESPACE.fullmatch(line):
            scope = opening[1]
        declared = _DECLARATION.fullmatch(line)
        if not declared or (name := f"{scope}::{declared[1]}") not in undefined:
            continue
        if op := entry_at(library, kernels_header, number):
            role = _ROLES.get(scope.rpartition("::")[2], "function")
            yield op.location.report(
                f"the {role} {name} is missing, or has other parameters than the entry gives it",
                f"in a source that you pass to opsmith build, include <{library.namespace}/"
                f"kernels.h> and in {scope} define `{line.removesuffix(';')}`",
            )
