"""
Why deletion and mean imputation mislead
========================================

Dropping incomplete rows or filling in means changes the graph, and more rows do not repair it.
"""

# %%
# Two unrelated causes
# --------------------
# Diet and genes each raise cholesterol. Patients with low cholesterol are less often asked about
# their diet, and a fifth of the cholesterol values are lost by chance.
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy.special import expit

from skcausalmiss import DirectLiNGAM, MLiNGAM
from skcausalmiss.plotting import GraphDisplay

rng, n = np.random.default_rng(0), 3000
diet, genes, noise, other_noise = rng.uniform(-1, 1, (4, n))
cholesterol = diet + genes + 0.5 * noise
plaque = cholesterol + 0.5 * other_noise
complete = pd.DataFrame(
    {"diet": diet, "genes": genes, "cholesterol": cholesterol, "plaque": plaque}
)

df = complete.copy()
df.loc[rng.random(n) < expit(-3 * cholesterol), "diet"] = np.nan
df.loc[rng.random(n) < 0.2, "cholesterol"] = np.nan

# %%
# Three ways to treat the gaps
# ----------------------------
models = {
    "Nothing missing": DirectLiNGAM().fit(complete),
    "Incomplete rows dropped": DirectLiNGAM().fit(df.dropna()),
    "Means filled in": DirectLiNGAM().fit(df.fillna(df.mean())),
    "MLiNGAM": MLiNGAM(random_state=0).fit(df),
}
_, axes = plt.subplots(2, 2, figsize=(8, 7), layout="constrained")
for ax, (title, model) in zip(axes.flat, models.items(), strict=True):
    GraphDisplay.from_estimator(model, legend=False, ax=ax)
    ax.set_title(title)

# %%
# Where the false edges come from
# -------------------------------
# The complete rows are mostly those with high cholesterol, where a low value of one cause implies
# a high value of the other. A filled-in mean says nothing about its row, so the columns around
# it get linked instead. MLiNGAM models which cells go missing, and draws them accordingly.
tables = {
    "Nothing missing": complete,
    "Incomplete rows dropped": df.dropna(),
    "Means filled in": df.fillna(df.mean()),
    "Gaps drawn by MLiNGAM": models["MLiNGAM"].sample_imputations(df, 1, refit=False)[0],
}
_, axes = plt.subplots(1, 4, figsize=(10, 3), sharex=True, sharey=True, layout="constrained")
for ax, (title, table) in zip(axes, tables.items(), strict=True):
    ax.scatter(table["genes"], table["diet"], s=3, alpha=0.4)
    ax.set(title=f"{title}\nr = {table['genes'].corr(table['diet']):+.2f}", xlabel="genes")
axes[0].set_ylabel("diet")
plt.show()
