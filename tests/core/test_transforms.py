"""Each transform against its own inverse, its compiled form and a numerical Jacobian."""

import numpy as np
import pytest
from scipy import stats

from bayesreg.compiled import kernel
from bayesreg.core import numeric
from bayesreg.core.hyperpriors import LogNormal
from bayesreg.core.parameters import Parameter, ParameterTable
from bayesreg.core.transforms import POSITIVE, REAL, Constraint, Covariance, Ordered, Within

BASIS = (1.0, 0.7, -2.0), (0.0, 1.5, 0.4), (0.0, 0.0, 0.6)
TRANSFORMS = [POSITIVE, REAL, Within(1, 2), Ordered(), Ordered(above=0), Covariance(BASIS)]
FREE = np.random.default_rng(0).normal(size=6)


@kernel
def apply(constraint: Constraint) -> None:
    constraint.apply()


def row_for(transform):
    return Parameter("x", None, LogNormal(0.2, 0.8).law(), transform, 6)


@pytest.mark.parametrize("transform", TRANSFORMS, ids=repr)
def test_a_table_has_the_density_that_the_change_of_variables_gives(transform):
    table, values = ParameterTable([("", [row_for(transform)])]), np.array(transform.constrain(FREE, numeric))
    steps = 1e-6 * np.eye(6)
    jacobian = [
        np.subtract(*(transform.constrain(FREE + sign * step, numeric) for sign in (1, -1))) / 2e-6 for step in steps
    ]
    expected = stats.norm.logpdf(FREE, 0.2, 0.8).sum() - np.linalg.slogdet(jacobian)[1]

    np.testing.assert_allclose(list(table.to_user(FREE).values()), values)
    np.testing.assert_allclose(table.values(FREE), transform.internal(FREE, numeric))
    np.testing.assert_allclose(table.from_user(table.to_user(FREE)), FREE)
    assert table.log_priors(table.to_user(FREE)) == {"x": pytest.approx(expected)}
    if (constraint := transform.compiled(compiled := FREE.copy())) is not None:
        apply(constraint)
        np.testing.assert_allclose(compiled, transform.internal(FREE, numeric))


def test_the_lkj_laws_give_a_density_in_proportion_to_a_power_of_the_determinant():
    transform, found = Covariance(tuple(map(tuple, np.eye(4)))), []
    laws = *[LogNormal(0, 1).law()] * 4, *transform.lkj(2.5)
    table = ParameterTable([("", [Parameter("r", None, laws, transform, 10)])])
    for z in table.draw(np.random.default_rng(1), 5):
        matrix, (sds, correlations) = np.eye(4), np.split(np.array(list(table.to_user(z).values())), [4])
        matrix[np.tril_indices(4, -1)] = correlations
        assert (values := np.linalg.eigvalsh(matrix)).min() > 0
        expected = 1.5 * np.log(values).sum() + stats.lognorm.logpdf(sds, 1).sum()
        found.append(table.log_priors(table.to_user(z))["r"] - expected)
    assert np.ptp(found) < 1e-9


@pytest.mark.parametrize(
    "transform, value", [(Within(1, 2), [2, 1.5, 1.5]), (Covariance(BASIS), [1, 1, 1, 0.9, 0.9, -0.9])]
)
def test_a_value_outside_the_set_is_refused(transform, value):
    with pytest.raises(ValueError, match=f"x must be {transform.rule}"):
        Parameter("x", value, transform=transform, size=len(value)).checked()


@pytest.mark.pymc
@pytest.mark.parametrize(
    "row",
    [*map(row_for, TRANSFORMS[2:]), row_for(Within(1, 2))._replace(size=None)],
    ids=lambda row: f"{row.transform}-{row.size}",
)
def test_pymc_has_the_same_density_and_draws(row):
    import pymc as pm

    from bayesreg.pymc.hyperpriors import constrained_variable

    with pm.Model() as model:
        variable = constrained_variable(row)
    free, draws = FREE if row.size else FREE[0], pm.draw(variable, 2000, random_seed=0).reshape(2000, -1)

    assert model.compile_logp()({"x_free__": free}) == pytest.approx(stats.norm.logpdf(free, 0.2, 0.8).sum())
    assert stats.kstest(np.ravel(row.transform.free(draws.T, numeric)), stats.norm(0.2, 0.8).cdf).pvalue > 1e-3
