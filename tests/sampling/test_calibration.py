import pytest

from tests.support.calibration import SMALLEST_P_VALUE, smallest_p_value
from tests.support.sampler_cases import cases

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(("route", "make_prior"), cases())
def test_ranks_are_uniform(route, make_prior):
    assert smallest_p_value(route, make_prior) > SMALLEST_P_VALUE


@pytest.mark.parametrize("units", ["absolute", "noise"])
@pytest.mark.parametrize(
    ("route", "make_prior"), cases(["normal_learned", "net_both_learned"], lambda route: route.family == "gaussian")
)
def test_ranks_are_uniform_in_other_units(route, make_prior, units):
    assert smallest_p_value(route, make_prior, units) > SMALLEST_P_VALUE
