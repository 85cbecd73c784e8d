"""Traces the compiler's and the linker's errors back to the entries of a schema."""

import re
from collections.abc import Iterator, Mapping

from .._codegen import entry_at
from .._codegen.model import Function, Kernels, Library, Op

# GNU's linkers say the first, and LLVM's the second.
_UNDEFINED = re.compile(r"undefined (?:reference to [`']|(?:hidden )?symbol: )([\w:]+)")
_PLACE = re.compile(r"(?:\./)?(?P<file>[\w.]+):(?P<line>\d+):\d+: +(?P<text>.*)")


def explain_failure(library: Library, files: Mapping[str, str], messages: str) -> list[str]:
    """A report for each entry that the messages point to. `files` are the generated ones."""
    reports = [*_compile_errors(library, files, messages), *_link_errors(library, files, messages)]
    return list(dict.fromkeys(reports))


def _compile_errors(library: Library, files: Mapping[str, str], messages: str) -> Iterator[str]:
    # An error inside a template is in opsmith's header, and then only the lines of context
    # around it are in generated code.
    for line in messages.splitlines():
        place = _PLACE.fullmatch(line)
        if not place or place["file"] not in files:
            continue
        if not place["text"].startswith(("error", "required from", "note: in instantiation")):
            continue
        if op := entry_at(library, files[place["file"]], int(place["line"])):
            yield op.location.report(
                "the code generated for this entry does not compile",
                "the compiler's own message is above",
            )


def _link_errors(library: Library, files: Mapping[str, str], messages: str) -> Iterator[str]:
    undefined = set(_UNDEFINED.findall(messages))
    for op in library.ops:
        for function in _hand_written(op):
            name = f"{library.namespace}::{function.group}::{function.name}"
            if name not in undefined:
                continue
            role = {"infer": "shape rule", "any": "function"}.get(
                function.group, f"{function.group} kernel"
            )
            declarations = " and ".join(_declarations(files["kernels.h"], function))
            yield op.location.report(
                f"the {role} {name} is missing, or has other parameters than the entry gives it",
                f"in a source that you pass to opsmith build, include <{library.namespace}/"
                f"kernels.h> and define {declarations or name}",
            )


def _hand_written(op: Op) -> tuple[Function, ...]:
    if not isinstance(op.body, Kernels):
        return ()
    return (op.body.rule, *op.body.kernels) if op.body.rule else op.body.kernels


def _declarations(header: str, function: Function) -> list[str]:
    """How kernels.h declares the function, each overload on one line."""
    code = re.sub(r"//.*", "", header)
    blocks = re.findall(
        rf"namespace (?:\w+::)?{function.group} \{{(.*?)^\}}", code, re.DOTALL | re.MULTILINE
    )
    statements = (" ".join(text.split()) for block in blocks for text in block.split(";"))
    return [f"`{text}`" for text in statements if f" {function.name}(" in text]
