"""
Non-linear data
===============

Notice that a linear model does not suit a table, and fit curves instead.
"""

# %%
# Curved relations
# ----------------
# The crop does best at a middling temperature, so the two are hardly correlated. It also grows
# with rain, and lowers the price. Each column loses 15% of its cells.
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

from skcausalmiss import EncoderRLDiscovery, MLiNGAM
from skcausalmiss.datasets import ampute
from skcausalmiss.inference import check_assumptions
from skcausalmiss.plotting import GraphDisplay

rng, n = np.random.default_rng(0), 1000
temperature, rain = rng.uniform(10, 30, n), rng.uniform(200, 800, n)
crop = 6 - 0.04 * (temperature - 20) ** 2 + 0.004 * rain + rng.normal(0, 0.4, n)
price = 400 - 50 * crop + 2.5 * crop**2 + rng.normal(0, 12, n)
complete = pd.DataFrame({"temperature": temperature, "rain": rain, "crop": crop, "price": price})
df, _ = ampute(complete, "MCAR", rate=0.15, random_state=0)

# %%
# The linear model fails its checks
# ---------------------------------
linear = MLiNGAM(random_state=0).fit(df)
problems = check_assumptions(linear, df).query("status == 'problem' and check == 'linearity'")
print(*problems["finding"], *problems["advice"].unique(), sep="\n")

# %%
# Curves
# ------
# :class:`~skcausalmiss.EncoderRLDiscovery` chooses the family of equations from the data. A curved
# edge has no single slope: its number is a strength, with the sign of the trend. A hump has no
# trend, so its sign is arbitrary.
curved = EncoderRLDiscovery(random_state=0).fit(df)
print(curved.regression_)

models = {"MLiNGAM": linear, "EncoderRLDiscovery": curved}
_, axes = plt.subplots(1, 2, figsize=(8, 3.5), layout="constrained")
for ax, (name, model) in zip(axes, models.items(), strict=True):
    GraphDisplay.from_estimator(model, legend=False, ax=ax)
    ax.set_title(f"{name}: log likelihood {model.score(df):.2f}")

# %%
# The shape of an edge
# --------------------
# ``transform`` gives a gap's mean. These gaps are completely at random, so rows that hold only the
# causes trace the fitted curve.
rows = pd.DataFrame({"temperature": np.linspace(10, 30, 50), "rain": 500}, columns=df.columns)
_, ax = plt.subplots(figsize=(6, 3.5), layout="constrained")
ax.scatter(df["temperature"], df["crop"], s=4, color="silver")
for name, model in models.items():
    filled = model.set_output(transform="pandas").transform(rows)
    ax.plot(filled["temperature"], filled["crop"], label=name)
ax.set(xlabel="temperature", ylabel="crop")
ax.legend()
plt.show()
