# %% [markdown]
r"""
# 1. A penalty is a prior

The lasso adds an L1 penalty to the squared error, and ridge regression an L2 penalty. Each then takes the coefficients
$w$ that make the sum least:

$$
\text{lasso:} \quad \tfrac{1}{2} \lVert y - Xw \rVert^2 + \lambda \sum_j |w_j|
$$

$$
\text{ridge:} \quad \tfrac{1}{2} \lVert y - Xw \rVert^2 + \frac{\lambda}{2} \sum_j w_j^2
$$

## From a penalty to a prior

Whatever minimises $f$ maximises $e^{-f}$, and the exponential turns a sum into a product. For the lasso:

$$
e^{-\frac{1}{2} \lVert y - Xw \rVert^2} \times \prod_j e^{-\lambda |w_j|}
$$

The first factor is the likelihood of $y$, if its noise is normal with an sd of 1. The others hold no data. Each has the
area $2 / \lambda$, so it is a density once divided by that. The same step turns ridge's penalty into a bell curve:

$$
\lambda |w| \quad \longrightarrow \quad \frac{\lambda}{2} e^{-\lambda |w|}, \quad \text{the Laplace density}
$$

$$
\frac{\lambda}{2} w^2 \quad \longrightarrow \quad \sqrt{\frac{\lambda}{2 \pi}} e^{-\lambda w^2 / 2},
\quad \text{the normal density}
$$

By Bayes' rule, likelihood × prior is proportional to the posterior. So **the lasso is the posterior's highest point,
its mode, under a Laplace prior, and ridge is the mode under a Gaussian one.**
"""

# %%
import matplotlib.pyplot as plt
import numpy as np
from sklearn.linear_model import Lasso, Ridge

import bayesreg as br

br.plots.penalty_and_density({"L1": br.Laplace(2.0), "L2": br.Gaussian(2.0)})
plt.show()

# %% [markdown]
r"""
The kink of $|w|$ at zero becomes the sharp peak of its prior. In bayesreg one object is both:
"""

# %%
br.Laplace(20.0)

# %% [markdown]
r"""
## The mode is the optimiser's answer

Here are 40 rows, with one strong effect and one weak.
"""

# %%
rng = np.random.default_rng(0)
X = rng.normal(size=(40, 2))
y = X @ [1.5, 0.3] + rng.normal(size=40)

lasso, ridge = (br.Model(X, y, prior, sigma=1.0) for prior in (br.Laplace(20.0), br.Gaussian(20.0)))
lasso

# %% [markdown]
r"""
scikit-learn knows nothing of priors, and finds the same point. Its `Lasso` averages the loss over the rows, so its
strength is ours over 40.
"""

# %%
theirs = Lasso(alpha=20 / 40, tol=1e-12).fit(X, y).coef_
print("scikit-learn's lasso:", theirs.round(4))
print("The posterior's mode:", lasso.map().coef.round(4))

# %% [markdown]
r"""
## The posterior is more than its mode
"""

# %%
post = lasso.sample(10_000, seed=0)
post

# %% [markdown]
r"""
The mode of the second coefficient is exactly zero. Its mean is not, and neither is any draw.
"""

# %%
figure, axes = plt.subplots(1, 2, figsize=(10, 5.6), layout="constrained")
for model, ax in zip((lasso, ridge), axes, strict=True):
    br.plots.loss_contours(model, ax=ax)
plt.show()

# %% [markdown]
r"""
The L1 mode sits on a corner of the diamond, while most of the draws lie above it. Under L2 the posterior is normal, and
the mode is the middle of the draws. To move the strength yourself, run `lasso.explore()`.
"""

# %% [markdown]
r"""
The claims above, as a test:
"""

# %% tags=["hide-input"]
draws = post.idata.posterior["coef"].values.reshape(-1, 2)
assert np.allclose(lasso.map().coef, theirs, atol=1e-8)
assert np.allclose(ridge.map().coef, Ridge(alpha=20).fit(X, y).coef_, atol=1e-8)
assert post.mode.coef[1] == 0 and draws.all() and draws[:, 1].mean() > 0.5 * draws[:, 1].std()
assert np.allclose(ridge.sample(10_000, seed=0).summary()["mean"][["x0", "x1"]], ridge.map().coef, atol=0.003)

# %% [markdown]
r"""
## Exercises

**1.** Find the sd of each prior at a strength $\lambda$. At which $\lambda$ are the two equal?

<details><summary>Solution</summary>

The Laplace prior has the variance $2 / \lambda^2$, and the Gaussian $1 / \lambda$. They meet at $\lambda = 2$, as in
the first figure.

```python
sds = [prior.sample(200_000, seed=0).std() for prior in (br.Laplace(2.0), br.Gaussian(2.0))]
assert np.allclose(sds, 0.5**0.5, atol=0.01)
```

</details>
"""

# %% [markdown]
r"""
**2.** Repeat the derivation for noise with an sd of $\sigma$. Which Laplace prior now gives the same lasso?

<details><summary>Solution</summary>

The likelihood is $e^{-\text{loss} / \sigma^2}$, so the penalty must be divided by $\sigma^2$ too. The prior's scale is
$\sigma^2 / \lambda$.

```python
noisier = br.Model(X, y, br.Laplace(scale=3.0**2 / 20), sigma=3.0)
assert np.allclose(noisier.map().coef, theirs)
```

</details>
"""

# %% [markdown]
r"""
**3.** What penalty goes with a prior that is uniform on $[-1, 1]$?

<details><summary>Solution</summary>

The penalty is $-\log p(w)$: constant inside, and infinite outside. That is least squares with bounds.

```python
assert np.isclose(br.Model(X, y, br.Flat(lower=-1, upper=1)).map().coef[0], 1)
```

</details>
"""
