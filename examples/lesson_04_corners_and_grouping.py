# %% [markdown]
r"""
# 4. Corners and grouping

A penalty's *ball* is the set of coefficients that cost no more than some budget. Two things about its shape decide what
the mode looks like.

**Corners give zeros.** A coefficient stays at zero while the loss pulls it less than the penalty's slope there:

$$
\Big| \frac{\partial \, \text{loss}}{\partial w_j} \Big| \le \text{penalty}'(0^+)
$$

That slope is $\lambda$ for $\lambda |w|$. For $\lambda |w|^q$ with any $q > 1$ it is 0, so nothing stays.

**Curved sides give grouping.** If two columns are copies, the loss sees only $w_1 + w_2$, and the penalty alone splits
the sum. A strictly convex penalty $f$ is least at the equal split, since

$$
f(w_1) + f(w_2) > 2 f\Big(\frac{w_1 + w_2}{2}\Big) \quad \text{unless } w_1 = w_2
$$

L1 has the first property, L1.2 the second, and the elastic net both.
"""

# %%
import matplotlib.pyplot as plt
import numpy as np

import bayesreg as br

rng = np.random.default_rng(0)
signal = rng.normal(size=(60, 1))
X = np.hstack([signal + 0.01 * rng.normal(size=(60, 3)), rng.normal(size=(60, 7))])  # Three near copies, seven idle.
y = 2 * signal[:, 0] + rng.normal(size=60)

priors = {"L1": br.Laplace(25.0), "elastic net": br.ElasticNet(20.0, 10.0), "L1.2": br.Bridge(25.0, power=1.2)}
modes = {name: br.Model(X, y, prior).map().coef for name, prior in priors.items()}
for name, coef in modes.items():
    print(f"{name}: the near copies get {coef[:3].round(2)}, and {np.sum(coef[3:] == 0)} of 7 idle columns get 0.")

figure, (balls, bars) = plt.subplots(1, 2, figsize=(11, 4.2), width_ratios=[2, 3], layout="constrained")
br.plots.unit_balls(priors, ax=balls)
for k, (name, coef) in enumerate(modes.items()):
    place, look = np.arange(10) + 0.2 * (k - 1), {"marker": "os^"[k], "color": f"C{k}", "linestyle": ""}
    bars.vlines(place, 0, coef, color=f"C{k}")
    bars.plot(place[coef != 0], coef[coef != 0], label=name, **look)
    bars.plot(place[coef == 0], coef[coef == 0], markerfacecolor="white", **look)
bars.set_xticks(range(10), ["copy"] * 3 + ["idle"] * 7)
bars.set(title="The modes; a hollow marker is exactly zero", ylabel="coefficient")
bars.legend(frameon=False)
plt.show()

# %% [markdown]
r"""
The elastic net's ball looks like that of L1.2, but only it has corners. The mode is where a growing contour of the loss
first touches the ball. A corner catches contours from a whole wedge of directions, and a smooth point from just one:
"""

# %%
pair = X[:, [0, -1]]
figure, axes = plt.subplots(1, 3, figsize=(12, 4.9), layout="constrained")
for ax, prior in zip(axes, priors.values(), strict=True):
    model = br.Model(pair, y + 0.15 * pair[:, 1], prior)
    br.plots.loss_contours(model, draws=0, ax=ax)
    ax.set(xlabel="a strong effect", ylabel=f"a weak effect: {model.map().coef[1]:.2g} at the mode")
plt.show()

# %% [markdown]
r"""
The claims above, as a test:
"""

# %% tags=["hide-input"]
assert np.count_nonzero(modes["L1"]) == 1 and not modes["elastic net"][3:].any() and modes["L1.2"].all()
assert all(np.ptp(modes[name][:3]) < 0.1 * modes[name][:3].mean() for name in ("elastic net", "L1.2"))

# %% [markdown]
r"""
## Exercises

**1.** Find the lasso's mode again from the size of its ball alone, without its strength.

<details><summary>Solution</summary>

The penalised and the constrained problems have the same solutions. The strength is the constraint's multiplier.

```python
within = br.Model(X, y, br.Laplace(), standardize=False).map(budget=np.abs(modes["L1"]).sum())
assert np.allclose(within.coef, modes["L1"], atol=1e-7) and np.isclose(within.prior.l1, 25)
```

</details>
"""

# %% [markdown]
r"""
**2.** The ball of $\max_j |w_j|$ is a cube. Where are its corners, and what does its mode look like?

<details><summary>Solution</summary>

They lie on the diagonals, so the largest coefficients tie in size, and none is zero.

```python
sizes = np.abs(br.Model(X, y, br.MaxNorm(60.0)).map().coef)
assert sizes.all() and np.isclose(sizes, sizes.max()).sum() >= 3
```

</details>
"""
