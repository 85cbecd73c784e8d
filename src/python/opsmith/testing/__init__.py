"""The checks that `opsmith test` makes, each on one call. docs/testing-ops.md is the manual.

_search.py    an op -> calls that it accepts, as recipes (_recipes.py)
_plan.py      those calls -> the trials of each check
_worker.py    runs the trials, in a process that _runner.py watches
"""

from ._agreement import check_autocast, check_device, check_dtype, check_reference, check_shape
from ._call import Call, Op, load_op
from ._errors import CheckError, NotRunError
from ._forms import check_in_place, check_out
from ._gradient import check_gradient, check_gradient_device, check_gradient_dtype
from ._memory import check_empty, check_layout, check_memory
from ._recipes import sample

__all__ = [
    "Call",
    "CheckError",
    "NotRunError",
    "Op",
    "check_autocast",
    "check_device",
    "check_dtype",
    "check_empty",
    "check_gradient",
    "check_gradient_device",
    "check_gradient_dtype",
    "check_in_place",
    "check_layout",
    "check_memory",
    "check_out",
    "check_reference",
    "check_shape",
    "load_op",
    "sample",
]
