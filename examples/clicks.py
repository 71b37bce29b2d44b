"""Click-through prediction, from raw fields to a served model, under L1, L2 and the elastic net.

The clicks are simulated. Each field has a few common levels and many rare ones, and most levels have no effect.
Run it with ``python examples/clicks.py``; it prints a table and draws clicks.png.
"""

import time

import numpy as np
from matplotlib.figure import Figure
from scipy import sparse, special

import bayesreg as br
from bayesreg.serving import Scorer

FIELDS = {"site": 400, "ad": 200, "city": 200, "hour": 24}  # And how many levels each has.
STARTS = np.cumsum([0, *FIELDS.values()])
NAMES = [f"{field}[{level}]" for field, count in FIELDS.items() for level in range(count)]
# Cross-validation chooses each strength. The elastic net keeps its mix of half and half.
PRIORS = {"L1": br.Laplace(), "L2": br.Gaussian(), "elastic net": br.ElasticNet(1.0, 1.0)}
STYLES = {"L1": ("#0072B2", "o"), "L2": ("#D55E00", "s"), "elastic net": ("#009E73", "^")}


def simulate(rows, effects, rng):
    """Each impression's level of each field, and whether it was clicked. Level k is shown in proportion to 1 / k."""
    shares = [1 / np.arange(1, count + 1) for count in FIELDS.values()]
    levels = np.column_stack([rng.choice(share.size, rows, p=share / share.sum()) for share in shares])
    return levels, rng.random(rows) < true_rate(levels, effects)


def true_rate(levels, effects):
    return special.expit(-2.5 + one_hot(levels) @ effects)


def one_hot(levels):
    """A sparse matrix with a column for every level, in the order of NAMES."""
    columns = (levels + STARTS[:-1]).ravel()
    row_starts = np.arange(0, columns.size + 1, len(FIELDS))
    return sparse.csr_array((np.ones(columns.size), columns, row_starts), shape=(len(levels), len(NAMES)))


def named_scorer(mode):
    """A sparse matrix has no column names. With them, the scorer reads raw records such as {"site": 3, "ad": 0}."""
    plain = mode.scorer()
    coef = {NAMES[j]: mode.coef[j] for j in plain.positions}
    return Scorer(coef, positions=plain.positions, columns=plain.columns, intercept=plain.intercept, link=plain.link)


def log_loss(clicked, rate):
    return float(-np.mean(np.log(np.where(clicked, rate, 1 - rate))))


def timed(function):
    start = time.perf_counter()
    return function(), time.perf_counter() - start


def assess(scorer, levels, clicked):
    """A scorer's accuracy on new impressions, its size and its speed."""
    X, records = one_hot(levels), [dict(zip(FIELDS, row, strict=True)) for row in levels.tolist()]
    _, batch_seconds = timed(lambda: scorer.score(X))
    rates, record_seconds = timed(lambda: np.array([scorer.score(record) for record in records]))
    tenths = np.array_split(np.argsort(rates, kind="stable"), 10)
    return {
        "log_loss": log_loss(clicked, rates),
        "predicted": np.array([rates[rows].mean() for rows in tenths]),
        "observed": np.array([clicked[rows].mean() for rows in tenths]),
        "nonzero": len(scorer.coef),
        "bytes": len(scorer.to_json()),
        "rows_per_second": len(levels) / batch_seconds,
        "records_per_second": len(levels) / record_seconds,
    }


def site_intervals(model, levels, effects, seed):
    """95% intervals on each site's click rate, with every other field at its commonest level."""
    sites = np.zeros((FIELDS["site"], len(FIELDS)), dtype=int)
    sites[:, 0] = np.arange(len(sites))
    lower, upper = model.sample(2500, seed=seed).predict_interval(one_hot(sites), kind="mean").T
    impressions = np.bincount(levels[:, 0], minlength=len(sites))
    return {"impressions": impressions, "lower": lower, "upper": upper, "truth": true_rate(sites, effects)}


def draw(fits, sites, path):
    figure = Figure(figsize=(10, 4.2), layout="constrained")
    left, right = figure.subplots(1, 2)
    left.axline((0, 0), slope=1, color="0.7", linewidth=1)
    for name, fit in fits.items():
        color, marker = STYLES[name]
        label = f"{name}: {fit['nonzero']} coefficients, log loss {fit['log_loss']:.4f}"
        left.plot(fit["predicted"], fit["observed"], marker, color=color, fillstyle="none", label=label)
    left.set(title="Calibration on new impressions, by tenth", xlabel="predicted click rate", ylabel="observed rate")
    shown = np.unique(np.geomspace(1, FIELDS["site"], 70).astype(int)) - 1
    impressions, lower, upper, truth = (sites[name][shown] for name in ("impressions", "lower", "upper", "truth"))
    right.vlines(impressions, lower, upper, color=STYLES["L1"][0], alpha=0.6, label="95% interval under L1")
    right.plot(impressions, truth, "k.", markersize=4, label="true rate")
    right.set(title="Rare sites get wider intervals", xlabel="impressions of the site", ylabel="click rate")
    right.set(xscale="log", ylim=(0, None))
    for ax in (left, right):
        ax.spines[["top", "right"]].set_visible(False)
        ax.legend(loc="upper left", frameon=False, fontsize=9)
    figure.savefig(path, dpi=130)


def report(fits, baseline):
    print(f"{'':12}{'log loss':>10}{'nonzero':>9}{'JSON bytes':>12}{'batch rows/s':>14}{'records/s':>11}")
    for name, fit in fits.items():
        print(
            f"{name:12}{fit['log_loss']:10.4f}{fit['nonzero']:9}{fit['bytes']:12,}"
            f"{fit['rows_per_second']:14,.0f}{fit['records_per_second']:11,.0f}"
        )
    print(f"{'one rate':12}{baseline:10.4f}")


def main(path="clicks.png", rows=20_000, seed=0):
    """Fit to ``rows`` impressions and test on five times as many. Returns the numbers in the table and figure."""
    rng = np.random.default_rng(seed)
    effects = rng.normal(size=len(NAMES)) * (rng.random(len(NAMES)) < 0.1)
    (levels, clicked), new = simulate(rows, effects, rng), simulate(5 * rows, effects, rng)
    X, strengths = one_hot(levels), np.geomspace(100, 0.5, 20)
    models = {
        name: br.Model(X, clicked, prior, "binomial").cv(5, strengths=strengths, seed=seed).best
        for name, prior in PRIORS.items()
    }
    fits = {name: assess(named_scorer(model.map()), *new) for name, model in models.items()}
    baseline = log_loss(new[1], clicked.mean())
    report(fits, baseline)
    sites = site_intervals(models["L1"], levels, effects, seed)
    draw(fits, sites, path)
    return {"fits": fits, "baseline": baseline, "sites": sites}


if __name__ == "__main__":
    main()
