"""Say in plain words whether a fitted model's assumptions hold."""

from collections.abc import Hashable, Sequence
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from skcausalmiss._data import without_empty_rows
from skcausalmiss._estimators.base import BaseDiscovery
from skcausalmiss._estimators.pipeline import run_steps, split_steps
from skcausalmiss._sklearn import Interval, validate_params
from skcausalmiss.inference._report import STATUSES, Finding, Report, set_aside


@validate_params(
    {"alpha": [Interval(Real, 0, 1, closed="neither")]}, prefer_skip_nested_validation=True
)
def check_assumptions(estimator: Any, X: Any, *, alpha: float = 0.05) -> pd.DataFrame:
    """Test what a fitted estimator assumes, and say what to do where it fails.

    The checks are whether each noise is non-Gaussian (``"noise"``), each equation has the fitted
    form, with no curve or interaction left (``"linearity"``), each noise is independent of the
    columns upstream (``"independence"``), each mechanism is logistic (``"mechanism"``), and enough
    rows stand behind each edge (``"support"``). Only continuous columns have a noise. The checks
    use observed cells only, and allow for the way in which the gaps select them. The result is
    deterministic.

    Parameters
    ----------
    estimator : estimator or Pipeline
        A fitted ``MLiNGAM``, ``ImputeThenDiscover`` or ``EncoderRLDiscovery``, or a fitted
        pipeline that holds one.
    X : array-like or DataFrame of shape (n_samples, n_features)
        The table that it was fitted to, with its gaps. The tests use at most 10,000 rows.
    alpha : float, default=0.05
        The accepted chance that a table which meets the assumptions gets any problem of
        linearity, independence or mechanism.

    Returns
    -------
    DataFrame
        One row a check, problems first. ``check``, ``column`` and ``other`` (the second column
        involved, if any) say what was checked, and ``status`` is ``"problem"``, ``"untested"`` or
        ``"ok"``. ``rows`` counts the rows used. ``p_value`` is adjusted for all the tests that
        ``alpha`` covers; for ``"noise"`` it is that of being Gaussian, where small is good.
        ``finding`` and ``advice`` are sentences.

    Examples
    --------
    >>> import numpy as np
    >>> import pandas as pd
    >>> from skcausalmiss import MLiNGAM
    >>> from skcausalmiss.datasets import ampute
    >>> from skcausalmiss.inference import check_assumptions
    >>> dose, noise = np.random.default_rng(0).uniform(-1, 1, size=(2, 1000))
    >>> X = pd.DataFrame({"dose": dose, "response": dose + dose**2 + noise})
    >>> X, _ = ampute(X, "MAR", columns=["response"], random_state=0)
    >>> report = check_assumptions(MLiNGAM(random_state=0).fit(X), X)
    >>> report.query("check == 'linearity' and status == 'problem'")["finding"].item()
    "The effect of 'dose' on 'response' is not linear."
    """
    transformers, fitted = split_steps(estimator, BaseDiscovery)  # type: ignore[type-abstract]
    check_is_fitted(fitted)
    seen, lost_names = run_steps(transformers, X, fit=False)
    values = without_empty_rows(fitted._schema.read(fitted, seen))
    names: Sequence[Hashable] = lost_names or fitted._schema.names
    findings = [set_aside(names[j], reason) for j, reason in sorted(fitted._set_aside.items())]
    if fitted._model is not None:
        columns = fitted._encoding.columns
        report = Report(
            fitted._model,
            fitted._as_fitted(values),
            fitted._oriented[np.ix_(columns, columns)],
            fitted._constraints.take(columns).allowed,
            [names[j] for j in columns],
            alpha,
        )
        findings += report.findings(np.argsort(columns).tolist())
    findings.sort(key=lambda finding: STATUSES.index(finding.status))
    frame = pd.DataFrame(findings, columns=Finding._fields, dtype=object)
    return frame.astype({"rows": int, "p_value": float})
