"""Classifies images with a ResNet: fetches the model, builds the C++ program, and runs it."""

import argparse
import json
import os
import subprocess
import sys
from pathlib import Path

from opsmith import sysconfig

from ..hub import find_model

DEFAULT_MODEL = "timm/resnet18.a1_in1k"
FILES = ["config.json", "model.safetensors"]

# timm's ImageNet models do not name their classes, but this one's config.json does.
IMAGENET_NAMES = "microsoft/resnet-50"
IMAGENET_CLASSES = 1000

SOURCES = Path(__file__).parent


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m examples.resnet", description=__doc__)
    parser.add_argument("images", nargs="+", metavar="image", help="a JPEG or a PNG")
    parser.add_argument(
        "--model", default=DEFAULT_MODEL, help="a folder, or a name on Hugging Face (%(default)s)"
    )
    parser.add_argument("--labels", help="a JSON file whose id2label names the classes")
    parser.add_argument("--autocast", action="store_true", help="multiply in bfloat16")
    parser.add_argument(
        "--int8", action="store_true", help="multiply in 8 bits, calibrated on the images"
    )
    parser.add_argument(
        "--calibrate",
        action="append",
        default=[],
        metavar="IMAGE",
        help="with --int8, calibrate on this one instead; repeat it for more",
    )
    parser.add_argument("--threads", help="the default is one for each core")
    parser.add_argument(
        "--build",
        type=Path,
        default=SOURCES.parents[1] / "build/resnet",
        help="where to build the program (build/resnet)",
    )
    return parser.parse_args()


def build_program(folder: Path) -> Path:
    commands: list[list[str | Path]] = [["ninja", "-C", folder]]
    if not (folder / "build.ninja").is_file():
        print(f"Building the program in {folder}", file=sys.stderr)
        commands.insert(0, ["meson", "setup", folder, SOURCES])
    searched = [sysconfig.get_pkgconfig_dir(), os.environ.get("PKG_CONFIG_PATH")]
    variables = os.environ | {"PKG_CONFIG_PATH": os.pathsep.join(filter(None, searched))}
    for command in commands:
        result = subprocess.run(command, env=variables, capture_output=True, text=True, check=False)
        if result.returncode != 0:
            raise OSError(f"the program did not build:\n{result.stdout}{result.stderr}")
    return folder / "classify"


def find_imagenet_names(model: Path) -> Path | None:
    """A file with the names, if the model seems to need them and they can be had."""
    try:
        config = json.loads((model / "config.json").read_bytes())
        if config["num_classes"] != IMAGENET_CLASSES or "label_names" in config:
            return None
    except (ValueError, LookupError, TypeError):
        return None  # the program says what is wrong with it
    try:
        return find_model(IMAGENET_NAMES, ["config.json"]) / "config.json"
    except OSError:
        print(f"The classes have no names, as {IMAGENET_NAMES} is out of reach.", file=sys.stderr)
        return None


def main() -> None:
    arguments = parse_arguments()
    try:
        model = find_model(arguments.model, FILES)
        options = [f"--{flag}" for flag in ("autocast", "int8") if getattr(arguments, flag)]
        options += [f"--calibrate={image}" for image in arguments.calibrate]
        if arguments.threads is not None:
            options.append(f"--threads={arguments.threads}")
        if labels := arguments.labels or find_imagenet_names(model):
            options.append(f"--labels={labels}")
        program = build_program(arguments.build)
        os.execv(program, [str(program), *options, "--", str(model), *arguments.images])
    except OSError as error:
        sys.exit(f"resnet: error: {error}")


if __name__ == "__main__":
    main()
