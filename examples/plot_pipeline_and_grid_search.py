"""
Pipeline and grid search
========================

Choose ``sparsity`` by cross-validation, and use the fitted model as a pipeline's imputer.
"""

# %%
# A table with weak edges
# -----------------------
import matplotlib.pyplot as plt
import pandas as pd
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skcausalmiss import MLiNGAM
from skcausalmiss.datasets import ampute, make_linear
from skcausalmiss.metrics import shd

X, truth = make_linear(
    900, 7, edge_probability=0.5, noise="uniform", weight_range=(0.2, 1.0), random_state=0
)
complete = pd.DataFrame(X, columns=list("abcdefg"))
df, _ = ampute(complete, "MNAR", rate=0.25, random_state=0)

# %%
# The estimator last
# ------------------
# ``score`` is the likelihood of held-out rows, so the search needs no scorer and no truth.
# ``set_output`` keeps the column names. The scaler is not needed for the graph: it puts the
# weights in standard deviations.
pipeline = make_pipeline(StandardScaler(), MLiNGAM(random_state=0)).set_output(transform="pandas")
grid = [0.1, 0.3, 1, 3, 10]
search = GridSearchCV(pipeline, {"mlingam__sparsity": grid}, cv=3).fit(df)
print(search.best_params_)
print(search.best_estimator_[-1].get_edges().round(2))

# %%
# Here the truth is known, so the choice can be checked.
errors = [shd(truth, MLiNGAM(sparsity=s, random_state=0).fit(df).adjacency_matrix_) for s in grid]

_, (top, bottom) = plt.subplots(2, sharex=True, figsize=(6, 4.5), layout="constrained")
top.semilogx(grid, search.cv_results_["mean_test_score"], "o-")
top.set_ylabel("Held-out log likelihood")
bottom.semilogx(grid, errors, "o-")
bottom.set(xlabel="sparsity (dotted: chosen)", ylabel="Wrong edges")
bottom.set_xticks(grid, map(str, grid))
bottom.yaxis.get_major_locator().set_params(integer=True)
for ax in (top, bottom):
    ax.axvline(search.best_params_["mlingam__sparsity"], color="grey", linestyle=":")
plt.show()

# %%
# The estimator in the middle
# ---------------------------
# ``transform`` fills the gaps, so any model can follow. This one predicts the column with the
# most causes from the others.
target = complete.columns[(truth != 0).sum(axis=1).argmax()]
for imputer in (SimpleImputer(), MLiNGAM(random_state=0)):
    regression = make_pipeline(imputer, LinearRegression())
    scores = cross_val_score(regression, df.drop(columns=target), complete[target], cv=3)
    print(f"{type(imputer).__name__}: R² = {scores.mean():.2f}")
