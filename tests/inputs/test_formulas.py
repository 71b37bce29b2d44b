"""Formulas, against formulaic's own evaluator and columns built by hand."""

import json

import formulaic
import numpy as np
import pandas as pd
import polars as pl
import pytest

import bayesreg as br
from bayesreg.inputs.arrays import as_dense
from bayesreg.inputs.encoding import Encoding

NET = br.ElasticNet(0.1, 1.0)
_rng = np.random.default_rng(0)
COLUMNS = {"y": _rng.normal(size=80), "a": _rng.normal(size=80), "b": _rng.uniform(1, 5, 80)}
COLUMNS |= {"g": _rng.choice(["p", "q", "r"], 80).tolist(), "k": _rng.integers(1, 3, 80)}
DATA = pd.DataFrame(COLUMNS)


def encoding_of(formula, data=DATA, **options):
    stored = br.Model.from_formula(formula, data, **options).specification.data.encoding.to_dict()
    return Encoding.from_dict(json.loads(json.dumps(stored, allow_nan=False)))


@pytest.mark.parametrize(
    "terms",
    [
        "a * b",
        "log(b) + np.sqrt(b) + I(a**2 - 1 / b) + {a % 2}",
        "center(a) + scale(log(b)) + scale(b, center=False, ddof=0) + I(center(a) * scale(b))",
        "poly(a, 3) + poly(b, degree=2, raw=True) + poly(a, 2):b",
        "bs(b, df=6) + bs(a, knots=[-0.5, 0.5], degree=2, include_intercept=True)",
        "g",
        "a:g",
        "C(k)",
        "I(1.0 * ((g == 'p') | (a > 0))) + np.where(g != 'q', a, -b)",
    ],
)
def test_new_rows_match_formulaic(terms):
    expected = formulaic.model_matrix(f"{terms} - 1", DATA).model_spec.get_model_matrix(DATA[:9])
    for data in (DATA, pl.DataFrame(COLUMNS)):
        np.testing.assert_allclose(encoding_of(f"y ~ {terms}", data).read(data[:9])[0], expected, atol=1e-12)


def test_every_level_and_every_pair_seen_gets_a_column():
    data = DATA[(DATA["g"] != "r") | (DATA["k"] == 1)]
    mode = br.Model.from_formula("y ~ g * C(k)", data, NET).map()
    pairs = ("g[p]:k[1]", "g[p]:k[2]", "g[q]:k[1]", "g[q]:k[2]", "g[r]:k[1]")
    assert mode.feature_names == ("g[p]", "g[q]", "g[r]", "k[1]", "k[2]", *pairs)
    unseen_pair = pd.DataFrame({"g": ["r"], "k": [2.0]})
    assert mode.predict(unseen_pair) == pytest.approx(mode.intercept + mode.coef[2] + mode.coef[4])


def test_a_sparse_interaction_matches_its_names():
    data = DATA.assign(id=np.arange(80) % 30)
    encoding = encoding_of("y ~ C(id):poly(a, 2, raw=True)", data)
    matrix = pd.DataFrame(as_dense(encoding.read(data)[0]), columns=encoding.names)
    np.testing.assert_allclose(matrix["id[11]:poly(a, 2, raw=True)[2]"], (data["id"] == 11) * data["a"] ** 2)


def test_response_dot_and_intercept():
    mode = br.Model.from_formula("log(b) ~ . - y - g - 1", DATA, NET, weights="k").map()
    expected = br.Model(DATA[["a"]], np.log(DATA["b"]), NET, weights=DATA["k"], intercept=False).map()
    assert mode.feature_names == ("a",) and mode.intercept == 0 and mode.coef == pytest.approx(expected.coef)
    assert br.Model.from_formula("g ~ a", DATA[DATA["g"] != "r"], family="binomial").specification.data.classes == (
        "p",
        "q",
    )


def test_only_gaps_in_used_columns_count():
    data = DATA.assign(b=DATA["b"].shift(2), unused=np.nan)
    with pytest.raises(ValueError, match="^column 'b' has 2 missing values"):
        br.Model.from_formula("y ~ scale(b)", data)
    with pytest.warns(br.ModelWarning, match="Dropped 2 of 80"):
        assert br.Model.from_formula(
            "y ~ center(b)", data, missing="drop"
        ).specification.data.X.mean() == pytest.approx(0)
    first = encoding_of("y ~ log(b)", data, missing="indicate").read(data)[0][0]
    np.testing.assert_allclose(first, [np.log(data["b"].mean()), 1])


def test_odd_names_stay_text():
    names = ["=1+1", "<b>", "a/b", "$x_$"]
    data = DATA.set_axis(["y", *names], axis=1)
    expected = ("=1+1", "<b>", "a/b[p]", "a/b[q]", "a/b[r]", "$x_$")
    assert br.Model(data, "y", NET).map().feature_names == encoding_of("y ~ .", data).names == expected
    matrix = encoding_of("y ~ `=1+1` + log(`<b>`) + I(`$x_$` * (`a/b` == 'p'))", data).read(data)[0]
    np.testing.assert_allclose(matrix.T, [DATA["a"], np.log(DATA["b"]), DATA["k"] * (DATA["g"] == "p")])


@pytest.mark.parametrize(
    "code",
    [
        "open({path!r}, 'w')",
        "I(a + open({path!r}, 'w').write('x'))",
        "np.save({path!r}, a)",
        "a.to_csv({path!r})",
        "scale(a, center=__import__('os').mkdir({path!r}))",
        "I([open({path!r}, 'w') for _ in a])",
    ],
)
def test_formulas_run_no_code(code, tmp_path):
    code = code.format(path=str(tmp_path / "sentinel"))
    with pytest.raises(ValueError, match="formulas run no code"):
        br.Model.from_formula(f"y ~ {code}", DATA)
    stored = encoding_of("y ~ log(b)").to_dict()
    stored["terms"][0]["variables"][0]["text"] = code
    with pytest.raises(ValueError, match="damaged.*formulas run no code"):
        Encoding.from_dict(stored)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("a + b", "must have the form"),
        ("y ~ a | b", "must have the form"),
        ("y + a ~ b", "one response"),
        ("y ~ (a", "cannot be read"),
        ("y ~ 0", "nothing to fit"),
        ("y ~ log(z)", "no column 'z'"),
        ("y ~ log(a)", r"'log\(a\)' cannot be worked out: it is nan in row"),
        ("y ~ log(g)", "can only be compared"),
        ("y ~ I(a * 9**9**9)", "must be finite"),
        ("y ~ poly(k, 2)", "more than 2 distinct"),
        ("y ~ bs(b, df=4, upper_bound=4.9)", "outside the spline's range"),
    ],
)
def test_bad_formulas(formula, message):
    with pytest.raises(ValueError, match=message):
        br.Model.from_formula(formula, DATA)


def test_transforms_need_the_frame():
    plain = br.Model.from_formula("y ~ a + g + C(k)", DATA, NET).map()
    np.testing.assert_allclose(plain.scorer().score(DATA), plain.predict(DATA))
    mode = br.Model.from_formula("y ~ log(b)", DATA, NET).map()
    with pytest.raises(ValueError, match=r"cannot compute 'log\(b\)'"):
        mode.scorer()
    with pytest.raises(TypeError, match="must be a data frame"):
        mode.predict(np.ones((2, 1)))


@pytest.mark.parametrize(
    "response", ["log(`sale.price`)", "scale(`sale.price`)", "I(`sale.price` / k)", "`sale.price`"]
)
def test_a_dot_leaves_out_every_column_of_the_response(response):
    data = DATA[["a", "k"]].assign(**{"sale.price": DATA["b"]})
    assert encoding_of(f"{response} ~ .", data).names == (("a",) if "/ k" in response else ("a", "k"))


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ ", "must have the form"),
        ("y ~ C(g, Treatment('p'))", "reference="),
        ("y ~ a + y", "uses the response 'y' as a feature"),
        ("log(b) ~ a + a:b", "uses the response 'b'"),
        ("y ~ I(y > 0)", "uses the response"),
        ("I(a / b) ~ a + log(b)", "uses the response 'a', 'b'"),
        ("y ~ . - typo", "no column 'typo'"),
        ("y ~ a - log(typo)", "no column 'typo'"),
        ("y ~ I(g == 'P')", "no row has the level 'P'"),
        ("y ~ a + a**2", r"write I\(a \*\* 2\)"),
        ("y ~ a + a^2", r"write I\(a \*\* 2\)"),
        ("y ~ log(b)**2", r"write I\(log\(b\) \*\* 2\)"),
        ("y ~ b**0.5", r"write I\(b \*\* 0.5\)"),
        ("y ~ a * a", r"write I\(a \* a\)"),
        ("y ~ a:a", r"write I\(a \* a\)"),
        ("y ~ a / 10", r"write I\(a / 10\)"),
        ("y - a ~ b", r"inside I\(\)"),
        ("y**2 ~ b", r"inside I\(\)"),
        ("y ~ I(a^2)", r"write \*\* for a power"),
        ("y ~ I(a > 2 & k)", "its own parentheses"),
        ("y ~ I(k | a > 2)", "its own parentheses"),
        ("y ~ where(~a > 0, a, b)", "its own parentheses"),
        ("y ~ I(a > 0 & b < 2)", "its own parentheses"),
        ("y ~ I(a > 0 and b < 2)", "its own parentheses"),
        ("y ~ a:offset(b)", "offset"),
        ("y ~ as.factor(k)", r"write C\(x\)"),
        ("y ~ log(sale.price)", "`sale.price`"),
        ("y ~ a | g", r"\| only as in \(1 \| g\)"),
    ],
)
def test_a_formula_that_cannot_be_meant_is_refused(formula, message):
    with pytest.raises(ValueError, match=message):
        br.Model.from_formula(formula, DATA)


@pytest.mark.parametrize(
    ("formula", "message"),
    [("y ~ a / b", r"write I\(a / b\)"), ("y ~ a - b", "nothing is removed"), ("y ~ . - C(k)", "nothing is removed")],
)
def test_a_formula_that_may_be_meant_is_warned_of(formula, message):
    with pytest.warns(br.ModelWarning, match=message):
        br.Model.from_formula(formula, DATA)


@pytest.mark.filterwarnings("error::bayesreg.ModelWarning")
@pytest.mark.parametrize(
    ("formula", "names"),
    [
        ("I(y - a) ~ a", ["a"]),
        ("y ~ (a + b)**2", ["a", "b", "a:b"]),
        ("y ~ a * b - b:a", ["a", "b"]),
        ("y ~ -1 + C(k) / a", ["k[1]", "k[2]", "k[1]:a", "k[2]:a"]),
        ("y ~ . - y - g - k", ["a", "b"]),
        ("y ~ I(((a > 0) & (b > 2)) == 1)", ["I((a > 0) & (b > 2) == 1)"]),
    ],
)
def test_ordinary_formulas_pass_in_silence(formula, names):
    assert list(encoding_of(formula, standardize=True).names) == names


@pytest.mark.parametrize("right", ["*".join(f"v{j}" for j in range(25)), ".**25", "(.**3):(.**3)", "v0:.**999999999"])
def test_a_formula_too_large_to_expand_is_refused(right):
    data = pd.DataFrame(np.eye(26), columns=["y", *(f"v{j}" for j in range(25))])
    with pytest.raises(ValueError, match="over the limit of"):
        br.Model.from_formula(f"y ~ {right}", data)


def test_the_intercept_alone(tmp_path):
    br.Model.from_formula("y ~ 1", DATA).sample(seed=0).save(tmp_path / "fit.nc")
    post, error = br.load(tmp_path / "fit.nc"), DATA["y"].sem()
    assert post.mode.predict(DATA[:2]) == pytest.approx([DATA["y"].mean()] * 2)
    assert list(post.summary().index) == ["intercept", "sigma"] and "intercept" in repr(post.compare())
    assert post.summary().loc["intercept", "sd"] == pytest.approx(error, rel=0.1)


def test_a_basis_too_large_to_hold_is_refused():
    with pytest.raises(ValueError, match="GB of memory, but the limit here is"):
        br.Model.from_formula("y ~ bs(a, df=1000):bs(b, df=1000):bs(k, df=1000)", DATA)
