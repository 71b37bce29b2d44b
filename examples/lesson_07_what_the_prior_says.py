# %% [markdown]
r"""
# 7. What the prior says

For one column with a variance of 1, over $n$ rows, a Gaussian prior of strength $\lambda$ and centre $c$ gives the mode

$$
w = \frac{n}{n + \lambda} \, \hat w + \frac{\lambda}{n + \lambda} \, c
$$

where $\hat w$ is least squares. So the prior is worth $\lambda$ imagined rows, all of which say $c$. Three things
follow.

## It fades

The loss is a sum over rows and the penalty is not, so real rows soon outnumber the imagined ones.
"""

# %%
import matplotlib.pyplot as plt
import numpy as np

import bayesreg as br

rng = np.random.default_rng(0)
sizes = np.geomspace(5, 5000, 13).round().astype(int)
X = rng.normal(size=(5000, 1))
y = 2 * X[:, 0] + rng.normal(size=5000)
mode, free = (
    np.array([br.Model(X[:n], y[:n], prior).map().coef[0] for n in sizes]) for prior in (br.Gaussian(20.0), br.Flat())
)

plt.figure(figsize=(7, 3.6), layout="constrained")
plt.semilogx(sizes, mode, "o-", label="a prior worth 20 rows")
plt.semilogx(sizes, free, "--", label="no prior")
plt.gca().set(xlabel="rows", ylabel="coefficient (truly 2)")
plt.legend(frameon=False, loc="lower right")
plt.show()

# %% [markdown]
r"""
## It need not be centred on zero

A large old study is a better guess than zero for a small new one, even if the effects have drifted a little.
"""

# %%
old = rng.normal(size=15)
new = old + rng.normal(0, 0.2, 15)
X_old, X_new = rng.normal(size=(1000, 15)), rng.normal(size=(20, 15))
earlier = br.Model(X_old, X_old @ old + rng.normal(size=1000), br.Gaussian(1.0)).map().coef
y_new, strengths, errors = X_new @ new + rng.normal(size=20), np.geomspace(1e4, 0.01, 40), {}

plt.figure(figsize=(7, 3.6), layout="constrained")
for name, center, line in ("the old study", earlier, "-"), ("zero", 0, "--"):
    path = br.Model(X_new, y_new, br.Gaussian(center=center)).path(strengths)
    errors[name] = np.linalg.norm(path.coef - new, axis=1)
    plt.semilogx(strengths, errors[name], line, label=f"centred on {name}")
plt.gca().set(xlabel="strength", ylabel="distance from the truth", ylim=(0, None))
plt.legend(frameon=False)
plt.show()

# %% [markdown]
r"""
## It should spare the intercept

Adding a constant to $y$, as from Celsius to kelvin, should change nothing but the intercept. A prior that pulls the
intercept to zero makes the slope take up the difference.
"""

# %%
x = rng.normal(1, 1, (40, 1))
celsius, with_ones = 2 * x[:, 0] + rng.normal(size=40), np.hstack([x, np.ones_like(x)])
spared = [br.Model(x, celsius + shift, br.Gaussian(20.0)).map().coef[0] for shift in (0, 273)]
pulled = [br.Model(with_ones, celsius + shift, br.Gaussian(20.0), intercept=False).map().coef[0] for shift in (0, 273)]
print(f"With a free intercept the slope is {spared[0]:.2f} in Celsius, and {spared[1]:.2f} in kelvin.")
print(f"With a penalised one it is {pulled[0]:.2f}, and {pulled[1]:.2f}.")

# %% [markdown]
r"""
The claims above, as a test:
"""

# %% tags=["hide-input"]
assert (np.diff(1 - mode / free) < 0).all() and np.isclose(1 - mode[-1] / free[-1], 20 / 5020, rtol=0.1)
assert errors["the old study"].min() < errors["zero"].min() / 2
assert np.ptp(spared) < 1e-9 and np.ptp(pulled) > 10

# %% [markdown]
r"""
## Exercises

**1.** Write down the imagined rows, and get ridge's mode from least squares.

<details><summary>Solution</summary>

One row is enough for each coefficient, with $x = \sqrt{\lambda}$ and $y = \sqrt{\lambda} \, c$.

```python
rows, responses = np.vstack([X[:30], [[20**0.5]]]), np.append(y[:30], 0)
ridge = br.Model(X[:30], y[:30], br.Gaussian(20.0), intercept=False).map()
assert np.allclose(np.linalg.lstsq(rows, responses)[0], ridge.coef)
```

</details>
"""

# %% [markdown]
r"""
**2.** scikit-learn's `Lasso` adds its penalty to the *mean* loss. Does that prior fade?

<details><summary>Solution</summary>

No. A fixed `alpha` is the strength $n \times$ `alpha`, so the prior narrows as fast as rows arrive.

```python
assert br.Model(X, y, br.Laplace(0.5 * 5000)).map().coef[0] < 1.6
```

</details>
"""
