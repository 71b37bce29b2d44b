# %% [markdown]
r"""
# 9. The Laplace posterior is not the lasso

The lasso is the mode under a Laplace prior, but that prior does not believe in sparsity. It gives

$$
P(|w_j| > t) = e^{-\lambda t}
$$

so one $\lambda$ sets both how many coefficients are near zero and how rare large ones are. If it is strong enough to
keep 145 idle columns quiet, it all but forbids 5 large effects. If it allows those, the idle columns are free to share
out the signal. A learned strength is a compromise, and the posterior does some of each. The mode escapes, since its
idle coefficients are exactly zero.
"""

# %%
import matplotlib.pyplot as plt
import numpy as np

import bayesreg as br

truth = np.append([3.0, -2.5, 2.0, -2.0, 1.5], np.zeros(145))
priors = {"Laplace": br.Laplace(), "adaptive Laplace": br.AdaptiveLaplace()}
lassos, tables = [], {name: [] for name in priors}
for seed in range(3):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(50, 150))
    y = X @ truth + rng.normal(size=50)
    lassos.append(br.Model(X, y, br.Laplace()).cv(5).best.map().coef)
    for name, prior in priors.items():
        post = br.Model(X, y, prior).sample(seed=seed)
        tables[name].append(post.summary().loc[list(post.feature_names)])

figure, axes = plt.subplots(1, 2, figsize=(11, 4.2), sharey=True, layout="constrained")
place, covered = np.arange(7), {}
for ax, (name, each) in zip(axes, tables.items(), strict=True):
    ax.hlines(truth[:7], place - 0.45, place + 0.45, color="black", linewidth=1, label="truth")
    for k, table in enumerate(each):
        labels = [None, None] if k else ["95% interval in each data set", "cross-validated lasso"]
        ax.vlines(place + (k - 1) / 4, table["lower"][:7], table["upper"][:7], linewidth=2.5, label=labels[0])
        ax.plot(place + (k - 1) / 4, lassos[k][:7], "C1D", markersize=3, label=labels[1])
    ax.set(title=f"The {name} posterior", xlabel="the first 7 of 150 columns")
    covered[name] = np.mean([((table["lower"] <= truth) & (truth <= table["upper"]))[:5] for table in each])
    print(f"The {name} posterior's 95% intervals cover {covered[name]:.0%} of the true effects.")
axes[0].set_ylabel("coefficient")
axes[1].legend(frameon=False, loc="upper right")
plt.show()

# %% [markdown]
r"""
Look at which bars cross the black lines. The adaptive prior, which is the default, gives each coefficient a strength of
its own. Its intervals are shorter, and cover the truth. Lesson 15 shows how.
"""

# %% [markdown]
r"""
The claims above, as a test:
"""

# %% tags=["hide-input"]
error = {name: np.mean([np.linalg.norm(table["mean"] - truth) for table in each]) for name, each in tables.items()}
assert covered["Laplace"] < 0.6 and covered["adaptive Laplace"] > 0.85
assert error["adaptive Laplace"] < np.linalg.norm(np.array(lassos) - truth, axis=1).mean() < error["Laplace"] / 2

# %% [markdown]
r"""
## Exercises

**1.** Under a Laplace prior, how much larger is the largest of 150 coefficients than the median one?

<details><summary>Solution</summary>

The median size is $\log 2 / \lambda$, and the largest about $\log 150 / \lambda$: only some 8 times as much.

```python
sizes = np.abs(br.Laplace(1.0).sample((1000, 150), seed=0))
assert 7 < np.mean(sizes.max(axis=1) / np.median(sizes, axis=1)) < 9
```

</details>
"""

# %% [markdown]
r"""
**2.** Do the Laplace posterior's intervals cover when the truth really is drawn from a Laplace prior?

<details><summary>Solution</summary>

Yes. The computation is right, and above it was the prior that was wrong.

```python
drawn = br.Laplace(2.0).sample(150, seed=1)
fit = br.Model(X, X @ drawn + rng.normal(size=50), br.Laplace(2.0), sigma=1.0).sample(seed=0)
table = fit.summary().loc[list(fit.feature_names)]
assert np.mean((table["lower"] <= drawn) & (drawn <= table["upper"])) > 0.9
```

</details>
"""
