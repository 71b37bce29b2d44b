# %% [markdown]
r"""
# 8. Bet on sparsity

With $n$ rows and $p \gg n$ independent columns, ridge's answer lies in the span of the rows. That holds only a share
$n / p$ of the true coefficients' squared length, whatever they are. The lasso's error depends instead on the number $s$
of effects:

$$
\text{ridge:} \quad \text{error} \gtrsim \Big(1 - \frac{n}{p}\Big) \lVert w \rVert^2
\qquad\quad
\text{lasso:} \quad \text{error} \approx \frac{2 \sigma^2 s \log p}{n}
$$

If $s$ is small, the lasso wins by far. If it is large, neither does well. So bet on sparsity: it is the only case in
which there is much to win. Here the signal has a variance of 1, and is shared by 3 columns or by all 200.
"""

# %%
import matplotlib.pyplot as plt
import numpy as np

import bayesreg as br

rng = np.random.default_rng(0)


def simulate(columns, effects, noise):
    truth = (np.arange(columns) < effects) / np.sqrt(effects)
    X = rng.normal(size=(50, columns))
    return X, X @ truth + rng.normal(0, noise, 50), truth


def least_error(fits, truth):
    """Each penalty gets its best strength, so that luck in choosing one plays no part."""
    return np.min(np.sum((fits - truth) ** 2, axis=-1))


bet = {case: {"L1": [], "L2": []} for case in ("3 effects", "200 effects")}
for case, errors in bet.items():
    for _ in range(15):
        X, y, truth = simulate(200, int(case.split()[0]), noise=0.5)
        for name, prior in ("L1", br.Laplace()), ("L2", br.Gaussian()):
            errors[name].append(least_error(br.Model(X, y, prior).path(np.geomspace(1e4, 0.1, 50)).coef, truth))

# %% [markdown]
r"""
L1 is itself a convex stand-in for L0, which counts the nonzero coefficients and gives the best subset. Is the real
thing better? Take 4 effects among 20 columns.
"""

# %%
subsets = {case: {"L1": [], "L0": []} for case in ("noise sd 0.3", "noise sd 2")}
for case, errors in subsets.items():
    for _ in range(15):
        X, y, truth = simulate(20, 4, float(case.split()[-1]))
        best = [br.Model(X, y, br.SpikeSlab(l2=0)).map(budget=size).coef for size in range(9)]
        errors["L0"].append(least_error(np.array(best), truth))
        errors["L1"].append(least_error(br.Model(X, y, br.Laplace()).path().coef, truth))

figure, axes = plt.subplots(1, 2, figsize=(10, 4), layout="constrained")
for ax, cases, title in zip(axes, (bet, subsets), ("L1 against L2", "L1 against L0"), strict=True):
    for place, errors in enumerate(cases.values()):
        for k, (name, values) in enumerate(errors.items()):
            spread = place + 0.3 * k + np.linspace(-0.22, -0.08, 15)
            ax.semilogy(spread, values, f"C{k}{'os'[k]}", fillstyle="none", label=None if place else name)
    ax.set_xticks([0, 1], list(cases))
    ax.set(title=title, ylabel="squared error of the coefficients")
    ax.legend(loc="lower right")
plt.show()

# %% [markdown]
r"""
Each marker is one data set. The best subset wins when noise is low, as it does not shrink what it keeps. When noise is
high, that shrinkage is what saves the lasso.
"""

# %% [markdown]
r"""
The claims above, as a test:
"""

# %% tags=["hide-input"]
sparse, dense = (np.mean(errors["L1"]) / np.mean(errors["L2"]) for errors in bet.values())
clear, noisy = (np.mean(errors["L0"]) / np.mean(errors["L1"]) for errors in subsets.values())
assert sparse < 1 / 3 and 1 < dense < 1.3 and clear < 1 < noisy

# %% [markdown]
r"""
## Exercises

**1.** What squared error does $w = 0$ have here? What does that say of the dense case?

<details><summary>Solution</summary>

It has $\lVert w \rVert^2 = 1$. With 200 effects, the winner removes only about a fifth of that.

```python
assert np.mean(bet["200 effects"]["L2"]) > 0.75
```

</details>
"""

# %% [markdown]
r"""
**2.** Can the training error choose the strength?

<details><summary>Solution</summary>

No. It only falls as the penalty weakens, while the error on new rows turns up again. Use `cv()`.

```python
X, y, truth = simulate(40, 5, noise=0.5)
path = br.Model(X, y, br.Laplace()).path()
training = np.mean((y - path.intercept[:, None] - path.coef @ X.T) ** 2, axis=1)
assert (np.diff(training) < 0).all() and 0 < np.sum((path.coef - truth) ** 2, axis=1).argmin() < 60
```

</details>
"""
