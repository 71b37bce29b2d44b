# %% [markdown]
r"""
# 10. Inside your own PyMC model

Once a penalty is a prior, its centre and its strength can have priors too. Here each clinic $c$ has coefficients of its
own, shrunk towards shared ones:

$$
w_{cj} \sim \text{Laplace}(m_j, \, b), \qquad m_j \sim \text{elastic net}, \qquad b \sim \text{log-normal}
$$

With $k$ such coefficients, the negative log prior is more than the penalty:

$$
-\log p(w \mid m, b) = \frac{1}{b} \sum_{c, j} |w_{cj} - m_j| + k \log 2b
$$

An optimiser can drop the last term, as $b$ is fixed. To *learn* $b$ it is needed, or a weaker penalty would always look
better. `prior.to_pymc` includes it.
"""

# %%
import matplotlib.pyplot as plt
import numpy as np
import pymc as pm

import bayesreg as br

rng = np.random.default_rng(0)
truth = rng.laplace([1.5, -1.0, 0.0, 0.0, 0.0], 0.3, (10, 5))
X = rng.normal(size=(10, 12, 5))  # Clinic, patient, feature.
y = np.einsum("cpf,cf->cp", X, truth) + rng.normal(size=(10, 12))

with pm.Model(coords={"clinic": range(10), "feature": range(5)}) as model:
    shared = br.ElasticNet(1.0, 0.1).to_pymc("shared", dims="feature")
    spread = pm.LogNormal("spread", -1.0, 1.0)
    coef = br.Laplace(scale=spread, center=shared).to_pymc("coef", dims=("clinic", "feature"))
    pm.Normal("y", (X * coef[:, None, :]).sum(axis=-1), pm.HalfNormal("sigma", 2.0), observed=y)
    idata = pm.sample(700, tune=400, chains=4, cores=1, random_seed=0, progressbar=False)

low, high = np.quantile(idata.posterior["spread"].values, [0.025, 0.975])
print(f"The spread between clinics is learned: {low:.2f} to {high:.2f}, truly 0.3.")

estimates = {
    "Each clinic alone": np.array([np.linalg.lstsq(X[c], y[c])[0] for c in range(10)]),
    "All clinics as one": np.tile(np.linalg.lstsq(X.reshape(-1, 5), y.ravel())[0], (10, 1)),
    "Hierarchical": idata.posterior["coef"].values.mean(axis=(0, 1)),
}
errors = [np.sqrt(np.mean((each - truth) ** 2)) for each in estimates.values()]
figure, axes = plt.subplots(1, 3, figsize=(11, 3.9), sharex=True, sharey=True, layout="constrained")
for ax, (name, each), error in zip(axes, estimates.items(), errors, strict=True):
    ax.axline((0, 0), slope=1, color="0.6", linewidth=1)
    ax.plot(truth.ravel(), each.ravel(), "o", markersize=4)
    ax.set(title=f"{name}: error {error:.2f}", xlabel="a clinic's true coefficient")
axes[0].set_ylabel("estimate")
plt.show()

# %% [markdown]
r"""
The estimates lie closer to the diagonal than those from fitting each clinic alone, or all as one.
"""

# %% [markdown]
r"""
The claims above, as a test:
"""

# %% tags=["hide-input"]
assert errors[2] < 0.8 * min(errors[:2]) and low < 0.3 < high < 3 * low
assert idata.sample_stats["diverging"].values.mean() < 0.005

# %% [markdown]
r"""
## Exercises

**1.** Which $b$ makes the negative log prior least, for given $w$ and $m$? And without the last term?

<details><summary>Solution</summary>

The mean of $|w_{cj} - m_j|$. Without the last term it is $b = \infty$, which is no penalty at all.

</details>
"""

# %% [markdown]
r"""
**2.** Find this model's mode. What takes the place of the lasso's zeros?

<details><summary>Solution</summary>

The kink is at the centre, so many clinics get exactly the shared coefficient. `find_map` holds $b$ at its median.

```python
point = br.find_map(model, given=idata)
assert np.isclose(point["coef"], point["shared"], rtol=0, atol=1e-9).sum() > 10
```

</details>
"""
