"""Runs the fuzzers of the parsers, one after the other. Exits with 1 on a finding."""

import argparse
import multiprocessing
import random
import shutil
import sys
import tempfile
from functools import partial
from pathlib import Path

import atheris

from . import mutations, seeds

with atheris.instrument_imports(include=["codegen"]):
    from . import properties

# The seeds, the mutation and the property of each.
FUZZERS = {
    "schema": (seeds.yaml_schemas, mutations.change_file, properties.check_schema),
    "signature": (seeds.json_schemas, mutations.change_signature, properties.check_schema),
    "formula": (seeds.json_schemas, mutations.change_formula, properties.check_schema),
    "selection": (seeds.selections, mutations.change_selection, properties.check_selection),
}
_INPUT = "input.yaml"
_LIMITS = ("-max_len=8192", "-len_control=0", "-timeout=20", "-rss_limit_mb=1024")


def fuzz(name, options, scratch, outcomes):
    """libFuzzer ends the process, so the counts go to memory that the parent shares."""
    make_seeds, change, check = FUZZERS[name]
    chooser = random.Random(options.seed)
    files = make_seeds(lambda found: chooser.sample(found, min(len(found), options.samples)))
    if change in (mutations.change_file, mutations.change_selection):
        change = partial(change, others=files)
    corpus, seed_folder = options.folder / name / "corpus", scratch / "seeds"
    corpus.mkdir(parents=True, exist_ok=True)
    seed_folder.mkdir()
    for number, data in enumerate(files):
        (seed_folder / str(number)).write_bytes(data)
    if check is properties.check_selection:
        properties.whole_library()  # or its coverage would be put down to the first input

    def mutator(data, size, seed):
        mutated = change(data, random.Random(seed), lambda part: atheris.Mutate(part, size))
        return mutated[:size]

    def run(data):
        path = scratch / _INPUT
        path.write_bytes(data)
        outcomes[check(path)] += 1

    flags = [
        *_LIMITS,
        f"-runs={options.runs}" if options.runs else f"-max_total_time={options.seconds}",
        f"-seed={options.seed}",
        f"-artifact_prefix={corpus.parent}/",
        "-mutate_depth=2",  # a longer chain of changes is nearly always refused early
        "-verbosity=0",
    ]
    atheris.Setup([name, *flags, str(corpus), str(seed_folder)], run, custom_mutator=mutator)
    atheris.Fuzz()


def report_finding(name, last_input, options, program):
    """libFuzzer does not keep the input of an exception that ends a forked process."""
    print(f"{name}: FAILED")
    if last_input.exists():
        kept = shutil.copy(last_input, options.folder / name / f"finding-{options.seed}.yaml")
        print(f"{name}: repeat it with `{program} {name} --repeat {kept}`")


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.fuzz.parsers", description=__doc__)
    parser.add_argument("names", metavar="NAME", nargs="*", help=", ".join(FUZZERS))
    parser.add_argument("--seconds", type=int, default=60, help="for each fuzzer")
    parser.add_argument("--runs", type=int, help="how many inputs, in place of a time")
    parser.add_argument("--seed", type=int, default=random.randrange(1, 1 << 31))
    parser.add_argument("--samples", type=int, default=1000, help="most entries to start from")
    parser.add_argument("--folder", type=Path, default=seeds.ROOT / "build-fuzz")
    parser.add_argument("--repeat", metavar="FILE", type=Path, help="only check this input")
    options = parser.parse_args()
    if unknown := set(options.names) - set(FUZZERS):
        parser.error(f"unknown fuzzer {min(unknown)}")

    forking, failed = multiprocessing.get_context("fork"), False
    for name in options.names or FUZZERS:
        if options.repeat:
            print(f"{name}: {'accepted' if FUZZERS[name][2](options.repeat) else 'refused'}")
            continue
        outcomes = forking.RawArray("q", 2)
        with tempfile.TemporaryDirectory() as scratch:
            child = forking.Process(target=fuzz, args=(name, options, Path(scratch), outcomes))
            child.start()
            child.join()
            print(f"{name}: {outcomes[1]} accepted, {outcomes[0]} refused, seed {options.seed}")
            if child.exitcode != 0:
                failed = True
                report_finding(name, Path(scratch, _INPUT), options, parser.prog)
        sys.stdout.flush()
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
