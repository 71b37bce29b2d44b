# %% [markdown]
r"""
# 16. Yesterday's posterior is today's prior

If rows are independent given $w$, their likelihoods multiply, and Bayes' rule can be applied one batch at a time:

$$
p(w \mid y_1, y_2) \propto p(y_2 \mid w) \times \underbrace{p(y_1 \mid w) \, p(w)}_{\text{yesterday's posterior}}
$$

Under a Gaussian prior that posterior is normal, with some mean $m$ and precision $P$. As a prior, it is a penalty
again:

$$
\tfrac{1}{2} \lVert y_2 - X_2 w \rVert^2 + \tfrac{1}{2} (w - m)^\top P \, (w - m),
\qquad P = X_1^\top X_1 + \lambda I
$$

This is ridge regression towards yesterday's answer, and strongest in the directions that yesterday measured best. An
optimiser that kept only its answer has lost $P$. Each day adds its own $X^\top X$, and no old row is needed.
"""

# %%
import matplotlib.pyplot as plt
import numpy as np

import bayesreg as br

rng = np.random.default_rng(0)
X = rng.normal(size=(12, 40, 2)) @ [[1, 0.7], [0, 0.7]]  # Day, row, column.
y = X @ [1.0, -0.5] + rng.normal(size=(12, 40))


def fit(X, y):
    return br.Model(X, y, br.Gaussian(1.0), sigma=1.0).sample(seed=0)


def day_by_day(y, forget=1.0):
    posts = [fit(X[0], y[0])]
    for rows, responses in zip(X[1:], y[1:], strict=True):
        posts.append(posts[-1].update(rows, responses, forget=forget, seed=0))
    return posts


steady, at_once = day_by_day(y), fit(X.reshape(-1, 2), y.ravel())
print("After 12 updates:", steady[-1].mode.coef.round(4))
print("From one fit:    ", at_once.mode.coef.round(4))
steady[-1]

# %% [markdown]
r"""
That is right while the truth stands still. If it moves, old rows mislead, and a sure posterior is slow to change its
mind. `forget=f` multiplies the old rows' information by $f$ each day. Here the first effect doubles on day 7.
"""

# %%
effect = np.where(np.arange(12) < 6, 1.0, 2.0)
moved = y + (effect - 1)[:, None] * X[..., 0]
runs = {"A steady effect": (steady, np.ones(12)), "It doubles": (day_by_day(moved), effect)}
runs["It doubles, with forget=0.5"] = day_by_day(moved, 0.5), effect

figure, axes = plt.subplots(1, 3, figsize=(11, 3.7), sharey=True, layout="constrained")
days, last = np.arange(1, 13), []
for ax, (title, (posts, truth)) in zip(axes, runs.items(), strict=True):
    lower, mean, upper = np.array([post.summary().loc["x0", ["lower", "mean", "upper"]] for post in posts]).T
    ax.fill_between(days, lower, upper, alpha=0.2, linewidth=0, label="95% interval")
    ax.plot(days, mean, "o-", markersize=4)
    ax.step(days, truth, "k--", where="mid", linewidth=1, label="truth")
    ax.set(title=title, xlabel="day")
    last.append((lower[-1], upper[-1]))
axes[0].set_ylabel("first coefficient")
axes[0].legend(frameon=False)
plt.show()

# %% [markdown]
r"""
The warnings come from the days after the change, whose rows surprise the posterior.
Forgetting follows the change, and pays for that with an interval that stops narrowing.
"""

# %% [markdown]
r"""
The claims above, as a test:
"""

# %% tags=["hide-input"]
assert np.allclose(steady[-1].mode.coef, at_once.mode.coef, atol=1e-3)
assert np.allclose(steady[-1].summary()["sd"], at_once.summary()["sd"], rtol=0.07)
assert last[0][0] < 1 < last[0][1] and last[1][1] < 2 and last[2][0] < 2 < last[2][1]

# %% [markdown]
r"""
## Exercises

**1.** Does the order of the days matter?

<details><summary>Solution</summary>

Not without forgetting, as the product of the likelihoods is the same.

```python
backwards = fit(X[-1], y[-1])
for day in range(10, -1, -1):
    backwards = backwards.update(X[day], y[day], seed=0)
assert np.allclose(backwards.mode.coef, at_once.mode.coef, atol=1e-3)
```

</details>
"""

# %% [markdown]
r"""
**2.** With `forget=f`, how many days' rows does the posterior stand for in the long run?

<details><summary>Solution</summary>

$1 + f + f^2 + \dots = 1 / (1 - f)$. At $f = 0.5$ that is 2 days, so the interval is $\sqrt{6}$ times as wide as that of
12.

```python
assert 0.75 < np.ptp(last[2]) / np.ptp(last[0]) / 6**0.5 < 1.25
```

</details>
"""

# %% [markdown]
r"""
**3.** Why is an update only approximate under a Laplace prior?

<details><summary>Solution</summary>

That posterior has a kink at zero, so no mean and precision describe it fully. The result says when the carried
normal is exact.

</details>
"""
