# %% [markdown]
r"""
# 14. L1 or L2? Ask the evidence

A penalty only ranks coefficients. A prior also predicts the data, by averaging the likelihood over what it believes.
The probability that it gives to the data that were seen is its *evidence*:

$$
p(y \mid \text{L1}) = \int p(y \mid w) \, p(w \mid \text{L1}) \, dw
$$

A prior that is too narrow misses the coefficients that fit. One that is too wide wastes its belief on those that do
not. So the evidence can choose a penalty without holding out any rows. By Bayes' rule, from even odds:

$$
\frac{P(\text{L1} \mid y)}{P(\text{L2} \mid y)} = \frac{p(y \mid \text{L1})}{p(y \mid \text{L2})}
$$

Here are two truths with the same overall size: a few large effects, and many that are alike.
"""

# %%
import matplotlib.pyplot as plt
import numpy as np

import bayesreg as br

rng = np.random.default_rng(0)
X = rng.normal(size=(200, 30))
truths = {"a few large effects": np.append([1.5, -1.2, 1.0], np.zeros(27)), "many alike": rng.choice([-0.4, 0.4], 30)}
responses = {case: X @ truth + rng.normal(size=200) for case, truth in truths.items()}
priors, odds = {"L1": br.Laplace(), "L2": br.Gaussian()}, {}

figure, axes = plt.subplots(1, 2, figsize=(10, 4), layout="constrained")
for ax, (case, y) in zip(axes, responses.items(), strict=True):
    models = {name: br.Model(X, y, prior, sigma=1.0) for name, prior in priors.items()}
    l1, l2 = (model.sample(seed=0).evidence().log for model in models.values())
    odds[case] = l1 - l2
    for (name, model), line in zip(models.items(), ("o-", "s--"), strict=True):
        path = model.evidence_path(np.geomspace(1, 40, 10))
        ax.semilogx(path.strengths, path.log, line, label=name)
    ax.set(title=f"The truth: {case}", xlabel="strength", ylabel="log evidence")
    ax.legend(frameon=False)
for case, value in odds.items():
    print(f"With {case}, the log odds of L1 against L2 are {value:+.1f}.")
plt.show()

# %% [markdown]
r"""
Each curve has a peak: the strength that the data support. The odds average over the strengths, so they compare the two
shapes. L1 wins where its sharp peak and long tails match the truth, and loses where they do not.
"""

# %% [markdown]
r"""
The claims above, as a test:
"""

# %% tags=["hide-input"]
assert odds["a few large effects"] > 3 and odds["many alike"] < -3
assert 0 < path.log.argmax() < 9

# %% [markdown]
r"""
## Exercises

**1.** Under a Gaussian prior the integral has a closed form. Find it, and check it without an intercept.

<details><summary>Solution</summary>

$y = Xw + \text{noise}$ is a sum of normals, so $y \sim \mathcal{N}(0, \, I + X X^\top / \lambda)$.

```python
from scipy.stats import multivariate_normal

exact = multivariate_normal(cov=np.eye(200) + X @ X.T / 6).logpdf(y)
found = br.Model(X, y, br.Gaussian(6.0), intercept=False, sigma=1.0).sample(seed=0).evidence()
assert abs(found.log - exact) < 0.1
```

</details>
"""

# %% [markdown]
r"""
**2.** Make a wide Gaussian prior ten times wider. What happens to the mode, and to the evidence?

<details><summary>Solution</summary>

The mode hardly moves. But each of the 30 coefficients has a tenth of the prior density that it had, so the log evidence
falls by about $30 \log 10 = 69$. A vague prior is harmless for estimating, and fatal for comparing.

```python
wide, wider = (br.Model(X, y, br.Gaussian(scale=sd), sigma=1.0).sample(seed=0) for sd in (10.0, 100.0))
assert np.allclose(wide.mode.coef, wider.mode.coef, atol=1e-3)
assert abs(wide.evidence().log - wider.evidence().log - 30 * np.log(10)) < 0.3
```

</details>
"""
