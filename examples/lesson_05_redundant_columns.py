# %% [markdown]
r"""
# 5. Redundant columns

Let $x_2 = k x_1$, with $k \ge 1$, and let least squares on $x_1$ alone give a slope of 1. Then every point of the line

$$
w_1 + k w_2 = 1
$$

fits equally well. The data are silent along it, so even a very weak prior decides. L1 buys the fit with the column that
gives most for each unit of coefficient. L2 takes the point nearest the origin, which lies along $(1, k)$:

$$
\text{L1:} \quad w = \Big(0, \frac{1}{k}\Big) \qquad\quad \text{L2:} \quad w = \frac{(1, k)}{1 + k^2}
$$
"""

# %%
import warnings

import matplotlib.pyplot as plt
import numpy as np

import bayesreg as br

x, noise = np.random.default_rng(0).normal(0, [[1.0], [0.5]], (2, 50))
y = x + noise - np.polyval(np.polyfit(x, noise, 1), x)  # So that least squares on x gives exactly 1.


def model(k, prior, **options):
    return br.Model(np.column_stack([x, k * x]), y, prior, sigma=0.5, **options)


lasso, ridge = (model(2, prior).map().coef for prior in (br.Laplace(1e-4), br.Gaussian(1e-4)))
print(f"With k = 2, a weak L1 penalty gives {lasso.round(3)}, and a weak L2 penalty {ridge.round(3)}.")

# %% [markdown]
r"""
With $k = 1$ the lasso cannot choose, since $|w_1| + |w_2|$ is the same for every split. It warns that its mode is not
unique, which here is the point.
"""

# %%
warnings.filterwarnings("ignore", "The mode is not unique")
figure, axes = plt.subplots(1, 3, figsize=(12, 4.9), layout="constrained")
for ax, (k, prior) in zip(axes, [(2, br.Laplace(6.0)), (2, br.Gaussian(6.0)), (1, br.Laplace(6.0))], strict=True):
    br.plots.loss_contours(model(k, prior), ax=ax)
    ax.set(xlabel="coefficient of x", ylabel=f"coefficient of {k} x")
plt.show()

post = model(1, br.Laplace(6.0)).sample(10_000, seed=0)
post

# %% [markdown]
r"""
The contours are straight lines. In the last panel one lies along a whole edge of the diamond. The solver returns one
point of that edge, but the posterior is symmetric: it says that the data cannot tell the two columns apart.
"""

# %% [markdown]
r"""
The claims above, as a test:
"""

# %% tags=["hide-input"]
draws = post.idata.posterior["coef"].values.reshape(-1, 2)
assert lasso[0] == 0 and np.allclose([*lasso, *ridge], [0, 0.5, 0.2, 0.4], atol=1e-5)
assert not post.mode.unique
assert abs(np.mean(draws[:, 0] > draws[:, 1]) - 0.5) < 4 * 0.5 / np.sqrt(post.summary()["ess_bulk"].min())

# %% [markdown]
r"""
## Exercises

**1.** With $k = 2$, what does standardising the columns do to the ridge fit?

<details><summary>Solution</summary>

It makes them equal, so they share the effect equally: $w_1 = k w_2 = 1/2$. The units had been making the choice.

```python
assert np.allclose(model(2, br.Gaussian(1e-4), standardize=True).map().coef, [0.5, 0.25], atol=1e-4)
```

</details>
"""

# %% [markdown]
r"""
**2.** For $k = 1$, how sure is the posterior of $w_1 + w_2$, and how sure of $w_1$?

<details><summary>Solution</summary>

The data fix the sum, to about $\sigma / \sqrt{n}$. Only the prior limits the split, so $w_1$ is several times less
sure.

```python
assert draws[:, 0].std() > 3 * draws.sum(axis=1).std()
```

</details>
"""
