"""`python -m opsmith` is the opsmith command."""

import sys

from ._cli import main

sys.exit(main())
