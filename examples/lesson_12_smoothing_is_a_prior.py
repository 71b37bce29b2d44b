# %% [markdown]
r"""
# 12. Smoothing is a prior

Write a curve as a weighted sum of small bumps, $f(x) = \sum_j w_j B_j(x)$. It bends where the weights leave a straight
line, which their second differences measure. A smoother penalises those, and that is a prior:

$$
\frac{\lambda}{2} \sum_j (w_{j+1} - 2 w_j + w_{j-1})^2
\quad \longrightarrow \quad
w_{j+1} \sim \mathcal{N}\big(w_j + (w_j - w_{j-1}), \; \sigma^2 / \lambda\big)
$$

It says that the curve carries on as it was going, with a small random change of slope. How small can be learned, like
any other strength.
"""

# %%
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import bayesreg as br

rng = np.random.default_rng(0)
table = pd.DataFrame({"x": np.sort(rng.uniform(0, 10, 100))})
truth = np.sin(table["x"].to_numpy())
table["y"] = truth + rng.normal(0, 0.5, 100)


def smooth(prior):
    return br.Model.from_formula("y ~ s(x, k=30)", table, br.Blocks({"x": br.Differences(prior, order=2)}))


figure, axes = plt.subplots(1, 3, figsize=(11, 3.8), sharey=True, layout="constrained")
error, covered = {}, {}
for ax, (name, strength) in zip(axes, {"weak": 0.001, "learned": None, "strong": 100_000.0}.items(), strict=True):
    post = smooth(br.Gaussian(strength)).sample(seed=0)
    curve, (lower, upper) = post.predict(table), post.predict_interval(table, kind="mean").T
    error[name], covered[name] = np.sqrt(np.mean((curve - truth) ** 2)), np.mean((lower < truth) & (truth < upper))
    ax.plot(table["x"], table["y"], ".", color="0.6")
    ax.fill_between(table["x"], lower, upper, alpha=0.2, linewidth=0)
    ax.plot(table["x"], curve, "C0", label="posterior mean, 95% band")
    ax.plot(table["x"], truth, "k--", linewidth=1, label="truth")
    ax.set(title=f"A {name} penalty: error {error[name]:.2f}", xlabel="x")
axes[-1].legend(frameon=False)
plt.show()

# %% [markdown]
r"""
A weak penalty follows the noise. A strong one leaves nearly a straight line, with a band that is sure and wrong.
The learned one lies between.
"""

# %% [markdown]
r"""
The claims above, as a test:
"""

# %% tags=["hide-input"]
assert error["learned"] < 0.7 * min(error["weak"], error["strong"])
assert covered["strong"] < 0.5 < 0.85 < covered["learned"]

# %% [markdown]
r"""
## Exercises

**1.** Which curves cost no penalty? What would they be with first differences?

<details><summary>Solution</summary>

Straight lines, whose second differences are all zero. With first differences, only constants.

</details>
"""

# %% [markdown]
r"""
**2.** Put a Laplace prior on the second differences. What does the mode look like?

<details><summary>Solution</summary>

Most of them are zero, so it has straight stretches and a few bends. That is trend filtering.

```python
bends = np.diff(smooth(br.Laplace(3.0)).map().coef, 2)
assert np.mean(np.abs(bends) < 1e-8) > 0.6
```

</details>
"""
