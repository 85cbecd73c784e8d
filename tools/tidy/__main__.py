"""Checks the files with clang-tidy, prints what it finds, and exits with 1 if that is anything."""

import argparse
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from .batches import Batch, make_batches
from .units import Unit, find_units

ROOT = Path(__file__).parents[2]


class Checker:
    def __init__(self, build: Path) -> None:
        self._build = build
        gcc_headers = subprocess.check_output(["c++", "-print-file-name=include"], text=True)
        self._flags = [
            # Each SIMD target is another pass over the same text, so one is enough.
            "-DHWY_COMPILE_ONLY_STATIC",
            "-Wno-unknown-warning-option",
            # Clang has its own omp.h, if any, and cannot parse GCC's without the macro.
            f"-idirafter{gcc_headers.strip()}",
            "-D__malloc__(...)=__malloc__",
        ]

    def findings(self, unit: Unit, stand_in: Path | None = None) -> str:
        settings = [] if stand_in is None else [f"--config-file={_settings_for(unit.checked)}"]
        command = ["clang-tidy", "--quiet", *settings, stand_in or unit.path, "--"]
        done = subprocess.run(
            [*command, *unit.flags, *self._flags],
            cwd=self._build,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            check=False,
        )
        if done.returncode == 0:
            return ""
        output = re.sub(r"(?m)^\d+ warnings? generated\.\n", "", done.stdout)
        return output or f"{unit.checked}: clang-tidy exited with {done.returncode}\n"

    def suspects(self, number: int, batch: Batch) -> list[Unit]:
        """The units to check singly, which tells where a finding is, and whether it is real."""
        if len(batch.units) == 1:
            return batch.units
        joined = self._build / f"tidy/batch_{number}.cpp"
        joined.parent.mkdir(exist_ok=True)
        joined.write_text(batch.text())
        found = self.findings(batch.units[0], joined)
        joined.with_suffix(".log").write_text(found)
        return batch.units if found else []


def _settings_for(file: Path) -> Path:
    folders = (folder for folder in file.parents if (folder / ".clang-tidy").is_file())
    return next(folders, ROOT) / ".clang-tidy"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, required=True)
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--singly", action="store_true", help="join no files")
    parser.add_argument("files", type=Path, nargs="+")
    args = parser.parse_args()

    build = args.build.resolve()
    checker = Checker(build)
    units = find_units(build, {file.resolve() for file in args.files})
    with ThreadPoolExecutor(args.jobs) as pool:
        if not args.singly:
            batches = sorted(make_batches(units), key=lambda batch: -len(batch.units))
            suspects = pool.map(checker.suspects, range(len(batches)), batches)
            units = [unit for some in suspects for unit in some]
        findings = "".join(pool.map(checker.findings, units))
    print(findings, end="")
    return 1 if findings else 0


if __name__ == "__main__":
    sys.exit(main())
