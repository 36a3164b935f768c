"""
Knowledge and confidence on a real table
========================================

Tell the estimator what is known, then ask which edges and effects the data support.
"""

# %%
# The table
# ---------
# scikit-learn ships baseline measurements of 442 diabetes patients, and the progression of their
# disease a year later. The table is complete, so gaps are added: the lab values are missing more
# often in younger patients, and go missing together. ``log_tg`` is probably the logarithm of the
# triglycerides.
import matplotlib.pyplot as plt
import numpy as np
from scipy.special import expit
from sklearn.datasets import load_diabetes

from skcausalmiss import Knowledge, MLiNGAM
from skcausalmiss.inference import bootstrap, check_assumptions
from skcausalmiss.plotting import GraphDisplay

names = {"bp": "pressure", "s3": "hdl", "s5": "log_tg", "s6": "glucose"}
labs = ["hdl", "log_tg", "glucose"]
df = load_diabetes(as_frame=True, scaled=False).frame
df = df.rename(columns={**names, "target": "progression"})
df = df[["age", "sex", "bmi", "pressure", *labs, "progression"]]

rng = np.random.default_rng(0)
df.loc[rng.random(len(df)) < expit(0.08 * (30 - df["age"])), labs] = np.nan

# %%
# What is known
# -------------
# Nothing here causes age or sex, and the progression was measured last.
knowledge = Knowledge(roots=["age", "sex"], sinks="progression")
model = MLiNGAM(knowledge=knowledge, random_state=0).fit(df)
print(model.summary())

# %%
# How sure each edge is
# ---------------------
# The percentage is the share of resamples that have the edge. Forty keep this example quick; for
# a result to report, keep the default of 200.
result = bootstrap(model, df, n_resamples=40, random_state=0)
GraphDisplay.from_estimator(model, bootstrap=result, weights=False)

# %%
# Total effects on the progression
# --------------------------------
# Each interval includes the doubt about the graph. The effects are scaled to one standard
# deviation of the cause, so that they share an axis.
effects = result.total_effects.query("effect == 'progression'").set_index("cause")
effects = effects[["lower", "estimate", "upper"]].mul(df.std()[effects.index], axis=0)
effects = effects.sort_values("estimate")

_, ax = plt.subplots(figsize=(6, 3), layout="constrained")
ax.hlines(effects.index, effects["lower"], effects["upper"])
ax.plot(effects["estimate"], effects.index, "o")
ax.axvline(0, color="grey", linewidth=0.8)
ax.set_xlabel("Effect of one standard deviation, with its 95% interval")
plt.show()

# %%
# Whether to believe it
# ---------------------
# The bootstrap takes the model's assumptions for granted, and real tables bend them. Common causes
# such as diet are not in this one, so read the graph as a hypothesis.
problems = check_assumptions(model, df).query("status == 'problem'")
print(*problems["finding"], sep="\n")
