"""What the tests of the op set share."""

import os

FULL_SWEEPS = os.environ.get("OPSMITH_FULL_SWEEPS") == "1"
