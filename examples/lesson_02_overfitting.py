# %% [markdown]
r"""
# 2. Overfitting

An unpenalised polynomial needs huge coefficients to chase the noise. A Gaussian prior says that they are small. What
does that cost, and what does it save?

Take one direction of the columns, whose sum of squares is $d^2$ and whose true coefficient is $w$. Least squares
estimates it without bias, with the variance $\sigma^2 / d^2$. Ridge multiplies that estimate by
$k = d^2 / (d^2 + \lambda)$, so its expected squared error is

$$
\underbrace{(1 - k)^2 \, w^2}_{\text{squared bias}} + \underbrace{k^2 \, \sigma^2 / d^2}_{\text{variance}}
$$

As $k$ falls from 1, the variance falls at once, while the squared bias starts with a slope of zero. So some shrinkage
always helps. It helps most where $d$ is small, as it is among high powers of $x$, which are nearly collinear.
"""

# %%
import matplotlib.pyplot as plt
import numpy as np

import bayesreg as br

rng = np.random.default_rng(0)
points, grid = np.linspace(-1, 1, 14), np.linspace(-1, 1, 200)
X, X_grid = (x[:, None] ** np.arange(1, 12) for x in (points, grid))
truth = np.sin(np.pi * grid)
y = np.sin(np.pi * points) + rng.normal(0, 0.3, 14)

wild = br.Model(X, y, br.Flat()).map()
post = br.Model(X, y, br.Gaussian(scale=3.0), sigma=0.3).sample(seed=0)
lower, upper = post.predict_interval(X_grid, kind="mean").T
print(f"Largest coefficient: {abs(wild.coef).max():.0f} with no prior, and {abs(post.mode.coef).max():.1f} with one.")

# %% [markdown]
r"""
To see bias and variance apart, fit 200 new sets of noise at each strength.
"""

# %%
strengths, curves = np.geomspace(100, 1e-8, 41), []
for again in np.sin(np.pi * points) + rng.normal(0, 0.3, (200, 14)):
    path = br.Model(X, again, br.Gaussian(), standardize=False).path(strengths)
    curves.append(path.intercept[:, None] + path.coef @ X_grid.T)
bias, variance = np.mean((np.mean(curves, axis=0) - truth) ** 2, axis=1), np.var(curves, axis=0).mean(axis=1)

figure, (left, right) = plt.subplots(1, 2, figsize=(10, 4), layout="constrained")
left.fill_between(grid, lower, upper, alpha=0.2, linewidth=0, label="95% band")
left.plot(grid, post.mode.predict(X_grid), label="Gaussian prior")
left.plot(grid, wild.predict(X_grid), "C1--", label="no prior")
left.plot(grid, truth, "k:", label="truth")
left.plot(points, y, "k.")
left.set(title="Degree 11 through 14 points", xlabel="x", ylabel="y")
right.loglog(strengths, bias, "C1--", label="squared bias")
right.loglog(strengths, variance, "C0-.", label="variance")
right.loglog(strengths, bias + variance, "k", label="their sum")
right.set(title="Bias against variance", xlabel="strength")
left.legend(frameon=False)
right.legend(frameon=False)
plt.show()

# %% [markdown]
r"""
The prior tames the curve, and its posterior gives a band. Variance falls and bias rises with the strength, and their
sum is least in between.
"""

# %% [markdown]
r"""
The claims above, as a test:
"""

# %% tags=["hide-input"]
errors = [np.mean((fit.predict(X_grid) - truth) ** 2) for fit in (wild, post.mode)]
assert abs(wild.coef).max() > 20 * abs(post.mode.coef).max() and errors[0] > 2 * errors[1]
assert np.mean((lower <= truth) & (truth <= upper)) > 0.9
assert (np.diff(variance) > 0).all() and bias[0] > bias[np.argmin(bias + variance)] > bias[-1]
assert (bias + variance).min() < (bias + variance)[[0, -1]].min() / 3

# %% [markdown]
r"""
## Exercises

**1.** Which $\lambda$ makes the error above least? Read your answer as a prior.

<details><summary>Solution</summary>

Setting the derivative in $k$ to zero gives $\lambda = \sigma^2 / w^2$. That is the Gaussian prior whose sd is the true
coefficient's size: the best penalty is the truthful prior.

</details>
"""

# %% [markdown]
r"""
**2.** Give the polynomial 1,000 points. How much does the prior still matter?

<details><summary>Solution</summary>

Every $d^2$ grows with the rows, so $k$ nears 1 wherever the curve is affected. Both fits are then close to the truth.

```python
many = np.linspace(-1, 1, 1000)
X_many, y_many = many[:, None] ** np.arange(1, 12), np.sin(np.pi * many) + rng.normal(0, 0.3, 1000)
for prior in br.Flat(), br.Gaussian(scale=3.0):
    assert np.mean((br.Model(X_many, y_many, prior, sigma=0.3).map().predict(X_grid) - truth) ** 2) < 0.003
```

</details>
"""
