"""Python's calls are boxed. Each must give what the typed C++ function gives."""

import ctypes
import os
import shlex
import subprocess
from pathlib import Path

import pytest
from opsmith._codegen.signature import Base

from opsmith import sysconfig

from .support.cases import CASES
from .support.schema import OVERLOADS

CPP_TYPES = {
    Base.INT: "int64_t",
    Base.FLOAT: "double",
    Base.STRING: "std::string_view",
    Base.DTYPE: "DType",
}


def cpp_type(of):
    if of.optional:
        inner = cpp_type(of.present)
        return "OptionalTensor" if of.base is Base.TENSOR else f"std::optional<{inner}>"
    element = CPP_TYPES.get(of.base, "Bool" if of.base is Base.BOOL else of.base)
    return f"List<{element}>" if of.is_list else element


def typed_call(overload, signature):
    arguments = (f"v[{i}].as<{cpp_type(a.type)}>()" for i, a in enumerate(signature.arguments))
    call = f"opsmith::{signature.name}({', '.join(arguments)})"
    return f'{{"{overload}", [](List<Value> v) {{ return box({call}); }}}},\n'


@pytest.fixture(scope="module")
def checker(tmp_path_factory):
    folder = tmp_path_factory.mktemp("typed")
    calls = (typed_call(overload, entry.signature) for overload, entry in OVERLOADS.items())
    (folder / "typed_calls.inc").write_text("".join(calls))
    source = Path(__file__).with_name("typed") / "repeat_typed.cpp"
    command = [*shlex.split(os.environ.get("CXX", "c++")), "-std=c++20", "-shared", "-fPIC", source]
    flags = [f"-I{folder}", *sysconfig.get_compile_flags(), *sysconfig.get_link_flags()]
    subprocess.run([*command, *flags, "-o", folder / "checker.so"], check=True)
    library = ctypes.PyDLL(str(folder / "checker.so"))
    library.stop.restype = ctypes.c_char_p
    return library


@pytest.mark.parametrize("overload", CASES)
def test_a_boxed_call_gives_the_bits_of_the_typed_call(checker, overload):
    checked = set()
    for case in CASES[overload]:
        arguments = case.place(case.make(case.usual_dtype))
        checker.start()
        try:
            case.run(arguments)
        finally:
            checked.add(checker.stop().decode())
    assert overload in checked, "the cases all fit an earlier overload"
