# %% [markdown]
r"""
# 11. A random effect is a ridge penalty

A mixed model says that each group's level $a_g$ is normal around a common one, with an sd of $\tau$. Take the negative
logarithm of likelihood × prior, and multiply it by $\sigma^2$:

$$
\frac{1}{2} \sum_i (y_i - \mu - a_{g(i)})^2 + \frac{\lambda}{2} \sum_g a_g^2,
\qquad \lambda = \frac{\sigma^2}{\tau^2}
$$

That is ridge regression, on one column for each group. For a group of $n_g$ rows with the mean $\bar y_g$, it gives

$$
a_g = \frac{n_g}{n_g + \lambda} \, (\bar y_g - \mu)
$$

With many groups the data can tell $\tau$, so the strength needs no cross-validation.
"""

# %%
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import bayesreg as br

rng = np.random.default_rng(0)
sizes, truth = np.geomspace(1, 60, 40).round().astype(int), rng.normal(0, 0.5, 40)
table = pd.DataFrame({"g": np.repeat(np.arange(40), sizes)})
table["y"] = truth[table["g"]] + rng.normal(size=len(table))

post = br.Model.from_formula("y ~ (1 | g)", table).sample(seed=0)
strength, level = post.summary().loc["g_l2", "median"], post.mode.intercept
alone, pooled = table.groupby("g")["y"].mean().to_numpy(), post.mode.predict(pd.DataFrame({"g": range(40)}))
errors = [np.sqrt(np.mean((means - truth) ** 2)) for means in (alone, pooled)]
print(f"The learned strength is {strength:.1f}, where the truth is 4.")
print(f"The error is {errors[0]:.2f} for each group alone, and {errors[1]:.2f} pooled.")

figure, ax = plt.subplots(figsize=(8, 4.2), layout="constrained")
place = sizes * np.exp(rng.uniform(-0.12, 0.12, 40))
ax.axhline(level, color="0.7", linewidth=1)
ax.vlines(place, alone, pooled, color="0.6", linewidth=1)
ax.plot(place, alone, "o", color="0.3", markerfacecolor="white", label="the group's own mean")
ax.plot(place, pooled, "C1D", markersize=5, label="its random effect, or ridge estimate")
ax.set(xscale="log", xlabel="rows in the group", ylabel="estimated mean")
ax.legend(frameon=False)
plt.show()

# %% [markdown]
r"""
Small groups are shrunk most, as their own means are the least sure.
"""

# %% [markdown]
r"""
The claims above, as a test:
"""

# %% tags=["hide-input"]
assert np.allclose(pooled, level + sizes / (sizes + strength) * (alone - level), atol=1e-3)
assert errors[1] < 0.85 * errors[0] and 2 < strength < 8

# %% [markdown]
r"""
## Exercises

**1.** Fit plain ridge regression at the learned strength, with `g` as a category. Is it the same fit?

<details><summary>Solution</summary>

Yes, as every level of a category gets a penalised column.

```python
ridge = br.Model(table.astype({"g": "category"}), "y", br.Gaussian(strength)).map()
assert np.allclose(ridge.coef, post.mode.coef, atol=1e-3)
```

</details>
"""

# %% [markdown]
r"""
**2.** How many rows does a group need for its own mean to count for 90%?

<details><summary>Solution</summary>

$n / (n + \lambda) = 0.9$ gives $n = 9 \lambda$, which is 36 at the true strength.

</details>
"""
