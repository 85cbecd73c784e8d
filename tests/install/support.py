"""Builds examples/library as a user would, against an opsmith that is somewhere."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.cli.running import EXAMPLE, FAILURE, ROOT, pkg_config_path, run
from tests.cli.test_example_library import check_cpp_program, numbers_after

# Compiling less keeps the tests quick, and changes nothing in a build's description.
QUICK_FLAGS = "-O0 -DOPSMITH_SIMD_TARGETS=0"
QUICK_OPTIONS = ("-Doptimization=0", "-Dcpp_args=-DOPSMITH_SIMD_TARGETS=0")

# How to link the environment's Highway and OpenBLAS, which a prefix leaves to the machine.
MACHINE = {"LDFLAGS": os.environ.get("LDFLAGS", "")}


def using(prefix):
    """The variables of a user who has opsmith in this prefix, and nowhere else."""
    (found,) = prefix.rglob("opsmith.pc")
    return MACHINE | {
        "PATH": os.pathsep.join([str(prefix / "bin"), os.environ["PATH"]]),
        "PYTHONPATH": "",
        "PKG_CONFIG_PATH": pkg_config_path(found.parent),
        "CMAKE_PREFIX_PATH": prefix,
    }


def copy_example(folder):
    ignored = shutil.ignore_patterns("build", "out", "subprojects")
    return Path(shutil.copytree(EXAMPLE, folder / "demo", ignore=ignored))


def copy_checkout(folder):
    """A repository of the files as they are now, committed or not."""
    listing = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    for name in subprocess.check_output(listing, cwd=ROOT, text=True).split("\0"):
        if (ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(ROOT / name, folder / name)
    for command in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "Copy"]):
        run("git", "-c", "user.name=test", "-c", "user.email=", *command, cwd=folder)
    return folder


def with_meson(project, *options, **variables):
    """Configures, and gives the function that builds. So do the next two."""
    run("meson", "setup", "build", *QUICK_OPTIONS, *options, cwd=project, **variables)
    return lambda **more: run("meson", "compile", "-C", "build", cwd=project, **variables, **more)


def with_cmake(project, *options, **variables):
    run("cmake", "-B", "build", *options, cwd=project, **(variables | {"CXXFLAGS": QUICK_FLAGS}))
    return lambda **more: run("cmake", "--build", "build", cwd=project, **variables, **more)


def with_make(project, **variables):
    return lambda **more: run("make", cwd=project, CXXFLAGS=QUICK_FLAGS, **variables, **more)


def output_of(project):
    return run("env", "-i", project / "build/main").stdout


def check_follows_the_schema(project, build, library_name="libdemo.so"):
    build()
    check_cpp_program(output_of(project))
    library = project / "build" / library_name
    built_at = library.stat().st_mtime_ns
    build()
    assert library.stat().st_mtime_ns == built_at

    schema = project / "ops.yaml"
    text = schema.read_text()
    schema.write_text(text.replace("sigmoid(gate)", "sigmod(gate)"))
    failed = build(status=FAILURE)
    assert "did you mean 'sigmoid'" in failed.stdout + failed.stderr
    schema.write_text(text.replace("gate * sigmoid(gate) * up", "gate + up"))
    build()
    assert numbers_after("swiglu", output_of(project)) == pytest.approx([0, 2, 4, 6])
