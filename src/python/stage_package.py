"""Lays out the Python package in the build folder, as links to its sources and built parts."""

import argparse
import os
from pathlib import Path


def plan_links(args: argparse.Namespace) -> dict[str, Path]:
    """What each name in the package points to."""
    source: Path = args.source
    links = {
        args.module.name: args.module,
        "_codegen": source / "codegen",
        "_ops.pyi": args.stub,
        "ops.yaml": source / "ops.yaml",
        "_layout.json": args.layout,
        f"lib/{args.library.name}": args.library,
        "lib/libopsmith.so": args.library,
        **{f"lib/cmake/opsmith/{file.name}": file for file in args.cmake},
        **{f"lib/pkgconfig/{file.name}": file for file in args.pkgconfig},
        "include/opsmith/ops.h": args.header,
        "include/opsmith/kernels": source / "kernels",
    }
    if args.cuda_plugin:
        links[f"lib/{args.cuda_plugin.name}"] = args.cuda_plugin
    for entry in (source / "src/python/opsmith").iterdir():
        if entry.name != "__pycache__":
            links[entry.name] = entry
    for entry in (source / "src/opsmith").iterdir():
        if entry.is_dir() or entry.suffix == ".h":
            links[f"include/opsmith/{entry.name}"] = entry

    # A user's library must compile against the same versions as the core did.
    for name in ("hwy", "dlpack"):
        if (args.highway_include / name).is_dir():
            links[f"include/{name}"] = args.highway_include / name
    if not args.highway_lib.is_relative_to("/usr"):
        links["lib/dependencies"] = args.highway_lib
    return {name: target.absolute() for name, target in links.items()}


def update_links(package: Path, links: dict[str, Path]) -> None:
    """Leaves right links alone, since a running program may be using the package."""
    for folder, subfolders, files in os.walk(package):
        for name in subfolders + files:
            path = Path(folder, name)
            if path.is_symlink() and path.readlink() != links.get(str(path.relative_to(package))):
                path.unlink()
    for name, target in links.items():
        link = package / name
        if not link.is_symlink():
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(target)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for option in ("source", "package", "module", "library", "header", "stub", "stamp", "depfile"):
        parser.add_argument(f"--{option}", type=Path, required=True)
    for option in ("layout", "highway-include", "highway-lib"):
        parser.add_argument(f"--{option}", type=Path, required=True)
    for option in ("cmake", "pkgconfig"):
        parser.add_argument(f"--{option}", type=Path, nargs="+", required=True)
    parser.add_argument("--cuda-plugin", type=Path, help="which need not be built yet")
    args = parser.parse_args()

    update_links(args.package, plan_links(args))
    # A folder's time changes when a file is added to it, which then needs a link.
    folders = [
        os.path.relpath(args.source / name) for name in ("src/python/opsmith", "src/opsmith")
    ]
    escaped = " ".join(folder.replace("$", "$$").replace(" ", "\\ ") for folder in folders)
    args.depfile.write_text(f"{args.stamp}: {escaped}\n")
    args.stamp.touch()


if __name__ == "__main__":
    main()
