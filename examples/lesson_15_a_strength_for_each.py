# %% [markdown]
r"""
# 15. A strength for each coefficient

The lasso takes the same amount off every effect that it keeps, however clear that effect is. To do better, give each
coefficient a strength $s_j$ of its own, and let the strengths share a prior:

$$
w_j \mid s_j \sim \text{Laplace}(\text{rate } s_j),
\qquad s_j \sim \text{Gamma}(\text{shape } a, \, \text{mean } \lambda)
$$

Given $w_j$, the density of $s_j$ is proportional to $s_j e^{-s_j |w_j|} \times s_j^{a - 1} e^{-a s_j / \lambda}$. That
is a gamma density again, with the mean

$$
E[s_j \mid w_j] = \frac{a + 1}{a / \lambda + |w_j|}
$$

So **a large effect earns a weak penalty**. This is `AdaptiveLaplace`, the default prior. To see what it does, give it
one noisy observation of each of many coefficients.
"""

# %%
import warnings

import matplotlib.pyplot as plt
import numpy as np

import bayesreg as br

warnings.simplefilter("ignore", br.ModelWarning)  # These observations are a ruler, and not data that could fit.
observed = np.linspace(0, 8, 33)
priors = {
    "Gaussian": br.Gaussian(1.0),
    "Laplace": br.Laplace(2.0),
    "adaptive Laplace": br.AdaptiveLaplace(2.0, tail=1.0),
}
posts = {
    name: br.Model(np.eye(33), observed, prior, intercept=False, sigma=1.0).sample(4000, seed=0)
    for name, prior in priors.items()
}
means = {name: post.summary()["mean"].to_numpy() for name, post in posts.items()}
mode = posts["adaptive Laplace"].mode
strengths = mode.prior.l1 * mode.prior.factor

figure, (left, right) = plt.subplots(1, 2, figsize=(10, 4), layout="constrained")
left.plot(observed, observed, "k:", label="no prior")
for (name, mean), line in zip(means.items(), ("-.", "--", "-"), strict=True):
    left.plot(observed, mean, line, label=name)
left.set(title="The posterior mean", xlabel="observed effect, in standard errors")
left.legend(frameon=False)
right.axhline(2, color="C1", linestyle="--", label="Laplace")
right.plot(observed, strengths, "C2", label="adaptive Laplace")
right.set(title="The strength that the mode uses", xlabel="observed effect, in standard errors", ylim=(0, 2.5))
right.legend(frameon=False)
plt.show()

# %% [markdown]
r"""
The Gaussian prior takes off a fixed share, and the Laplace a fixed amount. The adaptive prior shrinks small effects
too, but lets large ones go. Its mode is a lasso with each $s_j$ at its posterior median, so it still has exact zeros.

Left out, $\lambda$ and the shape $a$, called `tail`, are learned. A small tail means a few large effects:
"""

# %%
rng, tails = np.random.default_rng(0), {}
X = rng.normal(size=(200, 40))
for case, truth in {"three effects": np.append([2, -2, 2], np.zeros(37)), "forty": rng.normal(0, 0.5, 40)}.items():
    tails[case] = br.Model(X, X @ truth + rng.normal(size=200)).sample(seed=0).summary().loc["tail", "median"]
    print(f"With {case}, the tail's posterior median is {tails[case]:.1f}.")

# %% [markdown]
r"""
The claims above, as a test:
"""

# %% tags=["hide-input"]
assert np.allclose([means["Gaussian"][-1], means["Laplace"][-1]], [4, 6], atol=0.05)
assert means["adaptive Laplace"][-1] > 7.6 and means["adaptive Laplace"][4] < 0.5
assert strengths[0] > 5 * strengths[-1] and not mode.coef[:4].any()
assert tails["three effects"] < 1.5 < 5 < tails["forty"]

# %% [markdown]
r"""
## Exercises

**1.** Integrate $s_j$ out. Which penalty is left?

<details><summary>Solution</summary>

The density is $\frac{\lambda}{2} (1 + \lambda |w| / a)^{-(a + 1)}$, so the penalty is
$(a + 1) \log(1 + \lambda |w| / a)$. Its slope is the mean strength above.

```python
assert np.isclose(priors["adaptive Laplace"].logpdf([3.0]), -2 * np.log(1 + 2 * 3.0))
```

</details>
"""

# %% [markdown]
r"""
**2.** What does the prior become as $a$ grows?

<details><summary>Solution</summary>

Every $s_j$ is then $\lambda$, which is the plain Laplace prior.

```python
assert np.isclose(br.AdaptiveLaplace(2.0, tail=1e6).logpdf([3.0]), br.Laplace(2.0).logpdf([3.0]), atol=1e-3)
```

</details>
"""
