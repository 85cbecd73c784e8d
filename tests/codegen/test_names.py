"""No name that the checker accepts is one that this machine's headers have taken."""

import os
import re
import shlex
import subprocess

import pytest
from opsmith._codegen import names, render

import opsmith

# Beside those of the generated code, the headers that a user's kernels are likely to include.
OTHER_HEADERS = """
    cassert cctype cerrno cfenv cinttypes clocale cmath csetjmp csignal cstdarg cstdio cstdlib
    cstring ctime cwchar cwctype pthread.h sys/stat.h unistd.h
"""


def run_compiler(source, *options):
    compiler = shlex.split(os.environ.get("CXX", "")) or ["c++"]
    flags = ["-std=gnu++20", "-w", *opsmith.sysconfig.get_compile_flags(), *options]
    command = [*compiler, *flags, "-xc++", "-"]
    done = subprocess.run(command, input=source, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr[:5000]
    return done.stdout


@pytest.fixture
def includes(load, schema):
    files = render(load(schema("- {func: f(Tensor x) -> Tensor, autocast: none, pointwise: x}")))
    generated = re.findall(r"#include <(.*)>", files["ops_0.cpp"] + files["library.cpp"])
    return "".join(f"#include <{header}>\n" for header in (*generated, *OTHER_HEADERS.split()))


def test_no_op_or_variable_is_named_after_a_macro(includes):
    macros = set(re.findall(r"#define (\w+)", run_compiler(includes, "-E", "-dM")))
    assert {"errno", "si_pid", "PRId64", "M_PIf"} <= macros
    assert [name for name in macros if not names.refuse_op_name(name)] == []
    arguments = (name for name in macros if not names.refuse_argument_name(name))
    assert macros.isdisjoint(map(names.variable, arguments))


def test_any_accepted_word_of_the_headers_can_be_a_namespace(includes):
    words = set(re.findall(r"\b[A-Za-z_]\w*", run_compiler(includes, "-E", "-P")))
    assert {"y0", "environ", "Tensor"} <= words
    accepted = (word for word in sorted(words) if not names.refuse_namespace(word))
    run_compiler(includes + "".join(f"namespace {w} {{}}\n" for w in accepted), "-fsyntax-only")


@pytest.mark.parametrize("name", ["demo", "vision", "my_ops", "MyOps", "audio", "cuda_ops", "nn"])
def test_a_usual_namespace_is_accepted(name):
    assert names.refuse_namespace(name) == ""
