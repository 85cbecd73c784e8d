"""Every back end on the table of cases. --backend names one from outside instead."""

import pytest

from .support.cases import CASES
from .support.exchange import REFUSALS
from .support.recipes import RECIPES
from .support.reference import check_against_pytorch
from .support.schema import NAMES, OVERLOADS, SHAPED_BY_DATA

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")  # PyTorch's deprecations

BACKENDS = ["cpu", "meta", pytest.param("cuda", marks=pytest.mark.needs_cuda)]


def pytest_generate_tests(metafunc):
    if "backend" in metafunc.fixturenames:
        outsider = metafunc.config.getoption("--backend")
        metafunc.parametrize("backend", [outsider] if outsider else BACKENDS)


@pytest.mark.parametrize("overload", CASES)
def test_each_case_gives_pytorchs_result(overload, backend):
    for case in CASES[overload]:
        if backend == "meta" and overload in SHAPED_BY_DATA:
            with pytest.raises(REFUSALS, match=f"^{case.name}.*meta"):
                case.run(case.place(case.make(case.usual_dtype), backend))
            continue
        compared = [check_against_pytorch(case, case.make(d), backend) for d in case.dtypes]
        assert any(compared), (
            f"PyTorch refuses {case} in every dtype; write a recipe or an equivalent"
        )


def test_every_recipe_is_for_an_op_that_exists():
    assert RECIPES.keys() <= NAMES | OVERLOADS.keys()
