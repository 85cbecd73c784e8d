import shutil

import pytest

from .running import EXAMPLES, ODD_NAME, run


@pytest.fixture(scope="session")
def example(tmp_path_factory):
    """A copy of examples/ at an odd path, with the library built in its out/."""
    folder = tmp_path_factory.mktemp("example") / ODD_NAME
    shutil.copytree(EXAMPLES, folder, ignore=shutil.ignore_patterns("build", "out"))
    run("opsmith", "build", folder / "ops.yaml", folder / "blur.cpp", "-o", folder / "out")
    return folder
