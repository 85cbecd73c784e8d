"""Whatever befalls `opsmith build` or `gen`, the last good output stays and the next run works."""

import fcntl
import os
import signal
import subprocess
import sys
import time

import pytest

from .in_process import command
from .running import PACKAGE, snapshot, write_schema

# Stands in for the compiler and the linker: its output is its inputs. With TROUBLE it first writes
# a part of the file that VICTIM names. Then it fails, or waits for the file `go` and spoils it.
COMPILER = """\
#!/bin/sh
for word; do
  case $previous in -o) output=$word ;; -MF) depfile=$word ;; esac
  case $word in *.cpp | *.o) [ "$previous" = -o ] || inputs="$inputs $word" ;; esac
  previous=$word
done
[ -z "$depfile" ] || echo "$output: $inputs ops.h" >"$depfile"
if [ "$output" = "$VICTIM" ]; then
  echo part >"$output"
  [ "$TROUBLE" != full ] || { echo "$output: No space left on device"; exit 1; }
  exec >/dev/null 2>&1 9>"${0%/*}/alive"
  flock 9
  : >"${0%/*}/waiting"
  until [ -e "${0%/*}/go" ]; do sleep 0.02; done
  [ "$TROUBLE" = slow ] || { echo spoiled >"$output"; exit 0; }
fi
cat $inputs ops.h >"$output"
"""
# The command, which sends itself a signal just before it renames the second file of its output.
SIGNALLED = """\
import os, sys
from opsmith._cli import main
number, renamed = int(sys.argv[1]), []
def hook(event, arguments):
    if event == "os.rename" and arguments[1].startswith("out/") and ".build" not in arguments[1]:
        renamed.append(arguments[1])
        if len(renamed) == 2:
            os.kill(os.getpid(), number)
sys.addaudithook(hook)
sys.exit(main(sys.argv[2:]))
"""
# The command, on a disk that takes no file of more than so many bytes.
CRAMPED = """\
import resource, sys
from opsmith._cli import main
resource.setrlimit(resource.RLIMIT_FSIZE, (int(sys.argv[1]),) * 2)
sys.exit(main(sys.argv[2:]))
"""
ENTRY = "  - func: {}(Tensor x) -> Tensor\n    autocast: none\n    pointwise: x * 2\n"
PATIENCE = 120  # seconds, after which a test fails rather than hangs


class Project:
    def __init__(self, folder, action):
        self.folder = folder
        self.arguments = [action, "ops.yaml", "-o", "out"]
        self.compiler = folder / "compiler"
        self.compiler.write_text(COMPILER)
        self.compiler.chmod(0o755)
        self.started = []
        self.fresh = self.make("fresh")
        self.old = self.make("old")
        assert self.old != self.fresh

    def make(self, name, **settings):
        """Runs the command on the schema of one op, and returns the output."""
        write_schema(self.folder, ENTRY.format(name))
        command(*self.arguments, cwd=self.folder, CXX=str(self.compiler), **settings)
        return self.output()

    def start(self, name, *program, **variables):
        write_schema(self.folder, ENTRY.format(name))
        usual = {"CXX": self.compiler, "PYTHONPATH": PACKAGE.parent, "LDFLAGS": "", "CXXFLAGS": ""}
        process = subprocess.Popen(
            [sys.executable, "-B", *map(str, program or ("-m", "opsmith")), *self.arguments],
            cwd=self.folder,
            env=os.environ | usual | variables,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
            # A job in the background of a script would inherit that Ctrl-C is ignored.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # noqa: PLW1509
        )
        self.started.append(process)
        return process

    def output(self):
        return {name: data for name, (data, _) in snapshot(self.folder / "out").items()}

    def wait_for_the_compiler(self):
        deadline = time.monotonic() + PATIENCE
        while not (self.folder / "waiting").exists():
            assert time.monotonic() < deadline
            time.sleep(0.02)

    def release_the_compiler(self):
        """Returns once it has ended."""
        (self.folder / "go").touch()
        with (self.folder / "alive").open("w") as alive:
            fcntl.flock(alive, fcntl.LOCK_EX)


def finish(process):
    errors = process.communicate(timeout=PATIENCE)[1]
    assert "Traceback" not in errors
    return process.returncode, errors


@pytest.fixture
def project(request, tmp_path):
    made = Project(tmp_path, getattr(request, "param", "build"))
    yield made
    made.release_the_compiler()
    for process in made.started:
        with process:
            process.kill()


@pytest.mark.parametrize(
    ("number", "send", "victim"),
    [
        (signal.SIGINT, os.killpg, "libmine.so"),  # Ctrl-C
        (signal.SIGTERM, os.kill, "cpu_0.o"),
        (signal.SIGKILL, os.kill, "cpu_0.o"),
        (signal.SIGKILL, os.killpg, "libmine.so"),
    ],
)
def test_an_interrupted_build_leaves_the_last_good_library(project, number, send, victim):
    process = project.start("fresh", VICTIM=victim)
    project.wait_for_the_compiler()
    send(process.pid, number)
    assert finish(process)[0] == (-number if number == signal.SIGKILL else 128 + number)
    assert project.output() == project.old
    assert project.make("fresh") == project.fresh
    # A compiler that outlived its build must not reach the files of the next.
    project.release_the_compiler()
    assert project.make("fresh") == project.fresh


def test_a_second_build_waits_for_the_first(project):
    first = project.start("other", VICTIM="libmine.so", TROUBLE="slow")
    project.wait_for_the_compiler()
    second = project.start("fresh")
    assert second.stderr.readline() == "waiting for another build in out/.build/mine\n"
    assert project.output() == project.old
    project.release_the_compiler()
    assert finish(first)[0] == finish(second)[0] == 0
    assert project.output() == project.fresh


@pytest.mark.parametrize("project", ["gen"], indirect=True)
def test_a_second_gen_waits_for_the_first(project):
    first = project.start("other", "-c", SIGNALLED, int(signal.SIGSTOP))
    os.waitpid(first.pid, os.WUNTRACED)
    folder = os.open(project.folder / "out", os.O_RDONLY)
    with pytest.raises(BlockingIOError):
        fcntl.flock(folder, fcntl.LOCK_EX | fcntl.LOCK_NB)
    os.close(folder)
    second = project.start("fresh")
    first.send_signal(signal.SIGCONT)
    assert finish(first)[0] == finish(second)[0] == 0
    assert project.output() == project.fresh


@pytest.mark.parametrize("victim", ["cpu_0.o", "libmine.so"])
def test_what_a_tool_left_on_a_full_disk_is_never_published(project, victim):
    other_flags = {"CXXFLAGS" if victim == "cpu_0.o" else "LDFLAGS": "-g"}
    assert (
        project.make("old", status=1, VICTIM=victim, TROUBLE="full", **other_flags) == project.old
    )
    assert project.make("old") == project.old


@pytest.mark.parametrize("project", ["gen"], indirect=True)
def test_a_full_disk_leaves_every_generated_file(project):
    largest = max(project.fresh, key=lambda name: len(project.fresh[name]))
    process = project.start("fresh", "-c", CRAMPED, len(project.fresh[largest]) - 1)
    assert finish(process) == (1, f"opsmith: error: out/{largest}: File too large\n")
    assert project.output() == project.old
    assert project.make("fresh") == project.fresh


def test_a_disk_with_room_for_the_header_but_not_the_library_leaves_both(project):
    project.make("fresh")
    for name, data in project.old.items():  # so that all that is left to do is to publish
        (project.folder / "out" / name).write_bytes(data)
    process = project.start("fresh", "-c", CRAMPED, len(project.fresh["libmine.so"]) - 1)
    assert finish(process) == (1, "opsmith: error: out/libmine.so: File too large\n")
    assert project.output() == project.old
    assert project.make("fresh") == project.fresh


@pytest.mark.parametrize(
    ("project", "number"), [("build", signal.SIGTERM), ("gen", signal.SIGINT)], indirect=["project"]
)
def test_a_signal_between_two_renames_waits_for_the_last(project, number):
    assert finish(project.start("fresh", "-c", SIGNALLED, int(number)))[0] == 128 + number
    assert project.output() == project.fresh


@pytest.mark.parametrize("project", ["gen"], indirect=True)
def test_a_kill_between_two_renames_leaves_whole_files_and_the_next_run_tidies_up(project):
    assert (
        finish(project.start("fresh", "-c", SIGNALLED, int(signal.SIGKILL)))[0] == -signal.SIGKILL
    )
    left = project.output()
    assert all(left[name] in (project.old[name], project.fresh[name]) for name in project.old)
    assert project.make("old") == project.old
