"""Runs the opsmith command in this process, which spares each use a second of starting up."""

import contextlib
import io
import os
import subprocess
from unittest import mock

from opsmith._cli import main


def command(*arguments, status=0, cwd=".", **variables):
    """Checks the exit status, and sets the environment, as `running.run` does."""
    output, errors = io.TextIOWrapper(io.BytesIO(), "utf-8"), io.StringIO()
    with (
        contextlib.chdir(cwd),
        mock.patch.dict(os.environ, {"LDFLAGS": "", "CXXFLAGS": ""} | variables),
        contextlib.redirect_stdout(output),
        contextlib.redirect_stderr(errors),
    ):
        try:
            found = main([*map(str, arguments)])
        except SystemExit as error:
            found = error.code
    output.seek(0)
    result = subprocess.CompletedProcess(arguments, found, output.read(), errors.getvalue())
    assert found == status, result.stdout + result.stderr
    return result
