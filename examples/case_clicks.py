# %% [markdown]
r"""
# A week of clicks: learning day by day

A click model is never finished. New adverts arrive, the rate drifts, and the log is too large to keep. No public log
installs from a package, so this one is simulated, which also lets us see the truth.
"""

# %% [markdown]
r"""
## The log

Each day has 60,000 views of 40 adverts on 150 sites. Four adverts are replaced each night, and people click less
each day until Thursday. Only a tenth of the non-clicks are kept, which multiplies the odds by 10; an offset undoes
that.
"""

# %%
import warnings

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy.special import expit

import bayesreg as br

rng = np.random.default_rng(0)
appeal, audience = rng.normal(0, 0.5, 80), rng.normal(0, 0.4, 150)


def views(day, count=60_000):
    advert, site = 4 * day + rng.integers(40, size=count), (150 * rng.random(count) ** 2).astype(int)
    truth = expit(-3.5 - 0.15 * min(day, 3) + appeal[advert] + audience[site])
    return pd.DataFrame({"advert": advert.astype(str), "site": site.astype(str), "click": rng.random(count) < truth})


def thinned(log):
    return log[log["click"] | (rng.random(len(log)) < 0.1)].assign(thinning=np.log(10))


week = [views(day) for day in range(7)]
formula = "click ~ (1 | advert) + (1 | site)"
monday = br.Model.from_formula(formula, thinned(week[0]), family="binomial", offset="thinning").sample(seed=0)
print(monday)

# %% [markdown]
r"""
## Each night, an update

Yesterday's posterior is today's prior, so no old row is needed. `forget=0.5` halves what the old rows count for each
night, which lets the fit follow the drift. Each day is predicted before it is learned from.
"""

# %%
warnings.filterwarnings("ignore", ".*levels that the fit never saw")
fits, predicted = dict.fromkeys(["Monday's fit", "updated", "updated, with forget=0.5"], monday), []
for day in week[1:]:
    sample = day[:4000]
    predicted.append({name: fit.predict(sample, offset=0).mean() for name, fit in fits.items()})
    rows = thinned(day)
    fits["updated"] = fits["updated"].update(rows, seed=0)
    fits["updated, with forget=0.5"] = fits["updated, with forget=0.5"].update(rows, forget=0.5, seed=0)

rates = 100 * pd.DataFrame(predicted, index=["Tue", "Wed", "Thu", "Fri", "Sat", "Sun"])
rates["observed"] = [100 * day["click"].mean() for day in week[1:]]
rates.plot(style=[":", "--", "-", "ko"], ylabel="clicks per 100 views", title="Each day, predicted the night before")
plt.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
plt.show()
print(post := fits["updated, with forget=0.5"])

# %% [markdown]
r"""
## Serve it, and explore

A scorer is JSON, and needs only NumPy. An advert that nobody has seen gets the spread between adverts, so its
interval is wide. Showing whichever advert has the highest *draw* gives it a fair trial, which is Thompson sampling.
"""

# %%
scorer = post.scorer(draws=500)
offers = pd.DataFrame({"advert": [*map(str, range(56, 64)), "new"], "site": "3"})
low, high = 100 * scorer.interval(offers, offset=0).T
records = offers.to_dict("records")
shown = np.bincount([scorer.sample(records, rng, offset=0).argmax() for _ in range(1000)], minlength=len(offers))
print(offers.assign(rate=100 * scorer.score(offers, offset=0), low=low, high=high, shown=shown).round(1))

# %% [markdown]
r"""
## The answer
"""

# %%
sunday = rates.loc["Sun"]
print(
    f"On Sunday {sunday['observed']:.2f}% of views were clicked. Monday's fit expected {sunday.iloc[0]:.2f}%,\n"
    f"plain updates {sunday.iloc[1]:.2f}%, and updates that forget {sunday.iloc[2]:.2f}%."
)

# %% [markdown]
r"""
From a shell, the nightly step is `bayesreg update model.nc today.csv --forget 0.5`. [Learning in
steps](../docs/updating.md) says what is carried, and `examples/clicks.py` compares three penalties on one large log.
"""
