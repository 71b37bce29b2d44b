# %% [markdown]
r"""
# 6. More genes than samples

With $n$ samples and far more genes, which genes does each penalty keep? At the lasso's mode, every gene in use has the
same correlation with the residual $r$:

$$
x_j^\top r = \lambda_1 \operatorname{sign}(w_j)
$$

The residual has only $n$ entries, so in general no more than $n$ such equations can hold. Nor can they hold for many
near copies at once. The elastic net's L2 term gives each equation an unknown of its own:

$$
x_j^\top r = \lambda_1 \operatorname{sign}(w_j) + \lambda_2 w_j
$$

So it can keep any number, and genes with nearly the same $x_j^\top r$ get nearly the same $w_j$. Here 60 samples have
10,000 genes, of which the first 30 form three groups of near copies.
"""

# %%
from itertools import combinations

import matplotlib.pyplot as plt
import numpy as np

import bayesreg as br

rng = np.random.default_rng(0)
X, causes = rng.normal(size=(60, 10_000)), rng.normal(size=(60, 3))
X[:, :30] = np.repeat(causes, 10, axis=1) + 0.01 * X[:, :30]
y = causes @ [2, -2, 2] + rng.normal(size=60)
y /= y.std()

top = br.Model(X, y, br.Laplace()).path(2).strengths[0]  # The least strength that keeps no gene.
strengths, chosen = np.geomspace(2 * top, top / 100, 20), 0.3 * top
priors = {"lasso": br.Laplace(chosen), "elastic net": br.ElasticNet(chosen, chosen), "ridge": br.Gaussian(chosen)}
models = {name: br.Model(X, y, prior, standardize=True) for name, prior in priors.items()}
modes = {name: model.map().coef for name, model in models.items()}
sizes = {name: np.count_nonzero(model.path(strengths).coef, axis=1) for name, model in models.items()}

figure, (left, right) = plt.subplots(1, 2, figsize=(11, 4), width_ratios=[2, 3], layout="constrained")
for name, marker in zip(priors, "os^", strict=True):
    left.loglog(strengths[sizes[name] > 0], sizes[name][sizes[name] > 0], marker=marker, markersize=4, label=name)
    right.plot(modes[name][:40], marker, fillstyle="none", label=name)
left.axhline(60, color="black", linestyle="--", linewidth=0.8, label="samples")
left.set(title="Genes kept", xlabel="strength")
right.set(title="The first 40 coefficients", xlabel="gene")
left.legend(frameon=False)
right.legend(frameon=False)
plt.show()

# %% [markdown]
r"""
The lasso takes one or two genes from each group, the elastic net takes them all, and ridge keeps every gene. Which of
the near copies the lasso takes is luck, as refitting on a random 80% of the samples shows:
"""

# %%
resamples, shared = [rng.permutation(60)[:48] for _ in range(20)], {}
for name in "lasso", "elastic net":
    kept = [br.Model(X[rows], y[rows], priors[name], standardize=True).map().coef != 0 for rows in resamples]
    shared[name] = np.mean([np.sum(a & b) / np.sum(a | b) for a, b in combinations(kept, 2)])
    print(f"Two fits of the {name} share {shared[name]:.0%} of their genes.")

# %% [markdown]
r"""
For genes of your own, read a table with `pandas.read_csv` and give it to `br.Model`, with `family="binomial"` for two
classes.
"""

# %% [markdown]
r"""
The claims above, as a test:
"""

# %% tags=["hide-input"]
by_group = {name: np.count_nonzero(coef[:30].reshape(3, 10), axis=1) for name, coef in modes.items()}
assert 50 < sizes["lasso"].max() <= 60 < sizes["elastic net"].max() and (sizes["ridge"] == 10_000).all()
assert set(by_group["lasso"]) <= {1, 2} and (by_group["elastic net"] == 10).all()
assert shared["elastic net"] > 2 * shared["lasso"]

# %% [markdown]
r"""
## Exercises

**1.** Ridge keeps 10,000 genes. In how many dimensions does its answer lie?

<details><summary>Solution</summary>

Its condition is $X^\top r = \lambda_2 w$, so $w$ is a combination of the 60 rows. That is why wide ridge fits are
cheap.

```python
Z = (X - X.mean(axis=0)) / X.std(axis=0)
w = Z.T @ np.linalg.solve(Z @ Z.T + chosen * np.eye(60), y - y.mean())
assert np.allclose(w, modes["ridge"] * X.std(axis=0), atol=1e-8)
```

</details>
"""

# %% [markdown]
r"""
**2.** Do the lasso and the elastic net differ as much in their predictions as in their genes?

<details><summary>Solution</summary>

No. Near copies stand in for each other, so a good prediction is no evidence for a list of genes.

```python
assert np.corrcoef(X @ modes["lasso"], X @ modes["elastic net"])[0, 1] > 0.95
```

</details>
"""
