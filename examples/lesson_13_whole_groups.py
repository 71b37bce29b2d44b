# %% [markdown]
r"""
# 13. Why the group lasso drops whole groups

A mode sticks where the penalty has a kink. The group lasso charges each group $g$, of $k_g$ coefficients, its Euclidean
length:

$$
\lambda \sum_g \sqrt{k_g} \, \lVert w_g \rVert_2
$$

A length is smooth everywhere but at $w_g = 0$, where it is the tip of a cone. So the only place to stick is where the
whole group is zero. With $r$ for the residual, the group stays there while

$$
\lVert X_g^\top r \rVert_2 \le \lambda \sqrt{k_g}
$$
"""

# %%
import matplotlib.pyplot as plt
import numpy as np

import bayesreg as br

rng = np.random.default_rng(0)
X, groups = rng.normal(size=(100, 24)), np.repeat(np.arange(6), 4)
y = X[:, :8] @ [1.0, -0.6, 0.1, 0.05, 0.5, -0.5, 0.4, 0.1] + rng.normal(size=100)
priors = {"lasso": br.Laplace(15.0), "group lasso": br.GroupLaplace(15.0, groups=groups)}
modes = {name: br.Model(X, y, prior).map() for name, prior in priors.items()}
kept = {name: np.count_nonzero(mode.coef.reshape(6, 4), axis=1) for name, mode in modes.items()}
for name, counts in kept.items():
    print(f"The {name} keeps {counts} of each group's 4 coefficients.")

figure, (within, between, bars) = plt.subplots(1, 3, figsize=(11, 3.8), width_ratios=[2, 2, 5], layout="constrained")
angles = np.linspace(0, 2 * np.pi, 201)
directions = np.column_stack([np.cos(angles), np.sin(angles)])
for ax, pair, title in (within, [0, 0], "Two of one group"), (between, [0, 1], "Of different groups"):
    ball = directions / br.GroupLaplace(1.0, groups=pair).penalty(directions)[:, None]
    ax.fill(*ball.T, facecolor=("C2", 0.2), edgecolor="C2", linewidth=2)
    ax.set(title=title, aspect="equal", xlim=(-1.1, 1.1), ylim=(-1.1, 1.1), xticks=[0], yticks=[0])
    ax.grid()
for k, (name, mode) in enumerate(modes.items()):
    place, look, is_zero = np.arange(24) + 0.34 * k - 0.17, f"C{k}{'os'[k]}", mode.coef == 0
    bars.plot(place[~is_zero], mode.coef[~is_zero], look, label=name)
    bars.plot(place[is_zero], mode.coef[is_zero], look, markerfacecolor="white", markersize=4)
for start in 0, 8, 16:
    bars.axvspan(start - 0.5, start + 3.5, color="0.94", zorder=0)
bars.set_xticks(4 * np.arange(6) + 1.5, [f"group {k + 1}" for k in range(6)])
bars.set(title="The modes; a hollow marker is exactly zero")
bars.legend(frameon=False)
plt.show()

# %% [markdown]
r"""
Within a group the ball is round, as ridge's is. Between groups it has the lasso's corners.
"""

# %% [markdown]
r"""
The claims above, as a test:
"""

# %% tags=["hide-input"]
assert kept["group lasso"].tolist() == [4, 4, 0, 0, 0, 0]
assert set(kept["lasso"]) - {0, 4} and kept["lasso"][2:].any()

# %% [markdown]
r"""
## Exercises

**1.** Check the condition above at the mode. What holds for the groups that are kept?

<details><summary>Solution</summary>

There it is an equality.

```python
residual = y - modes["group lasso"].predict(X)
pull = np.linalg.norm((X.T @ residual).reshape(6, 4), axis=1)
assert np.allclose(pull[:2], 15 * 2) and (pull[2:] < 15 * 2).all()
```

</details>
"""

# %% [markdown]
r"""
**2.** Why is there a $\sqrt{k_g}$? What if every column is a group of its own?

<details><summary>Solution</summary>

The pull of pure noise on a group grows as $\sqrt{k_g}$, so without it large groups would enter first. With groups of
one, this is the lasso.

```python
single = br.Model(X, y, br.GroupLaplace(15.0, groups=np.arange(24))).map()
assert np.allclose(single.coef, modes["lasso"].coef, atol=1e-6)
```

</details>
"""
