# %% [markdown]
r"""
# 3. Gradient steps

Gradient descent moves $w$ against the gradient, at a rate $r$. With $g$ for the loss's gradient, an L2 penalty adds
$\lambda w$ to it, and an L1 penalty adds $\lambda \operatorname{sign}(w)$:

$$
\text{L2:} \quad w \leftarrow w - r (g + \lambda w) = (1 - r \lambda) \, w - r g
$$

$$
\text{L1:} \quad w \leftarrow w - r g - r \lambda \operatorname{sign}(w)
$$

The first multiplies $w$ by a number just below 1, which is *weight decay*. It never reaches zero. The second pushes by
the same amount however small $w$ is, so it overshoots zero for ever. *Soft thresholding* takes the loss's step to
$v = w - r g$, and then moves towards zero but not past it:

$$
w \leftarrow \operatorname{sign}(v) \max(|v| - r \lambda, \, 0)
$$
"""

# %%
import matplotlib.pyplot as plt
import numpy as np

import bayesreg as br

rng = np.random.default_rng(0)
X = rng.normal(size=(40, 2))
y = X @ [1.5, 0.3] + rng.normal(size=40)
rate, strength = 0.002, 20.0


def descend(step):
    """``step`` gets w, and the point that the loss's gradient alone leads to."""
    trail = [np.array([0.2, 1.0])]
    for _ in range(300):
        w = trail[-1]
        trail.append(step(w, w - rate * X.T @ (X @ w - y)))
    return np.array(trail)


decay = descend(lambda w, v: v - rate * strength * w)
sign = descend(lambda w, v: v - rate * strength * np.sign(w))
soft = descend(lambda w, v: v - np.clip(v, -rate * strength, rate * strength))
ridge, lasso = (br.Model(X, y, prior(strength), intercept=False).map().coef for prior in (br.Gaussian, br.Laplace))
print(f"Weight decay ends at {decay[-1].round(4)}, and the ridge mode is {ridge.round(4)}.")
print(f"Soft thresholding ends at {soft[-1].round(4)}, and the lasso's mode is {lasso.round(4)}.")

figure, (left, right) = plt.subplots(1, 2, figsize=(10, 4), sharey=True, layout="constrained")
left.plot(decay[:60, 1], label="weight decay")
right.plot(sign[:60, 1], "C1o:", markersize=3, label="sign step")
right.plot(soft[:60, 1], label="soft thresholding")
left.set_ylabel("second coefficient")
for ax, mode, title in (left, ridge, "L2: decaying"), (right, lasso, "L1: hovering and landing"):
    ax.axhline(mode[1], color="black", linestyle="--", linewidth=0.8, label="mode")
    ax.set(title=title, xlabel="step")
    ax.legend(frameon=False)
plt.show()

# %% [markdown]
r"""
On the right, the saw teeth are the sign steps. Soft thresholding lands on zero and stays.
"""

# %% [markdown]
r"""
The claims above, as a test:
"""

# %% tags=["hide-input"]
assert np.allclose(decay[-1], ridge, atol=1e-8) and np.allclose(soft[-1], lasso, atol=1e-8)
assert lasso[1] == 0 and not soft[100:, 1].any()
assert sign[:, 1].all() and -0.1 < sign[-50:, 1].min() < 0 < sign[-50:, 1].max() < 0.1

# %% [markdown]
r"""
## Exercises

**1.** Show that soft thresholding minimises $\tfrac{1}{2} (w - v)^2 + t |w|$.

<details><summary>Solution</summary>

For $w > 0$ the derivative is $w - v + t$, which is zero at $v - t$. That is positive only if $v > t$, and likewise for
$w < 0$. For $|v| \le t$ the function rises on both sides of zero, so zero is its minimum.

</details>
"""

# %% [markdown]
r"""
**2.** What is the least strength at which a coefficient that starts at zero stays there? Check it when all start at
zero.

<details><summary>Solution</summary>

It stays if $|r g| \le r \lambda$. At $w = 0$ the gradient is $-X^\top y$, so all stay from
$\lambda = \max_j |x_j^\top y|$.

```python
top = np.abs(X.T @ y).max()
assert not br.Model(X, y, br.Laplace(1.001 * top), intercept=False).map().coef.any()
assert br.Model(X, y, br.Laplace(0.999 * top), intercept=False).map().coef.any()
```

</details>
"""
