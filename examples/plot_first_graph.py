"""
A first graph
=============

Fit a table with gaps, read the result, and draw it.
"""

# %%
# A table with gaps
# -----------------
# The table is simulated, so that the truth is known. BMI tends to be missing where age is high,
# and glucose where BMI is high, whether or not BMI was recorded.
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy.special import expit

from skcausalmiss import MLiNGAM
from skcausalmiss.plotting import GraphDisplay, MissingnessDisplay

rng, n = np.random.default_rng(0), 2000
age = rng.uniform(20, 80, n)
bmi = 23 + 0.1 * age + rng.uniform(-4, 4, n)
glucose = 40 + 2 * bmi + rng.exponential(8, n)

df = pd.DataFrame({"age": age, "bmi": bmi, "glucose": glucose})
df.loc[rng.random(n) < expit(0.05 * (age - 80)), "bmi"] = np.nan
df.loc[rng.random(n) < expit(0.4 * (bmi - 31)), "glucose"] = np.nan

# %%
# The fit
# -------
# Nothing is deleted or filled in beforehand.
model = MLiNGAM(random_state=0).fit(df)
print(model.summary())

# %%
# The graph
# ---------
# ``R_glucose`` stands for "glucose is missing".
display = GraphDisplay.from_estimator(model, missingness=True)
display.figure_.savefig("first_graph.png", dpi=110)

# %%
# The gaps
# --------
# Each column is labelled with its kind of :doc:`missingness </missingness>`.
MissingnessDisplay.from_estimator(model, df)

# %%
# An effect
# ---------
# A year of age raises BMI by 0.1, and so glucose by 0.2.
print(f"{model.total_effect('age', 'glucose'):.2f}")
plt.show()
