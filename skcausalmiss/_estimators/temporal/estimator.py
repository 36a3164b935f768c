"""A lagged causal graph, and the reasons for the gaps, from a series or a panel."""

from collections.abc import Hashable, Sequence
from itertools import product
from numbers import Integral
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import Tags, check_scalar
from sklearn.utils.validation import check_is_fitted, validate_data

from skcausalmiss._data import as_table
from skcausalmiss._data.series.grid import Grid
from skcausalmiss._data.series.keys import Keys
from skcausalmiss._estimators import summary as plain
from skcausalmiss._estimators.base import BaseDiscovery, _missingness_types
from skcausalmiss._estimators.mlingam import MLiNGAM
from skcausalmiss._estimators.temporal import export, later, summary
from skcausalmiss._estimators.temporal.graph import LaggedGraph
from skcausalmiss._estimators.temporal.reading import read_study, set_aside_idle_constants
from skcausalmiss._estimators.temporal.responses import Changes, response_table, responses
from skcausalmiss._estimators.writers import WritersMixin
from skcausalmiss._graph.algorithms import topological_order
from skcausalmiss._messages import name_columns
from skcausalmiss._names import column_index
from skcausalmiss._sklearn import Interval, StrOptions, fit_context, output_library
from skcausalmiss._torch import Random, Seed, resolve_device

if TYPE_CHECKING:
    import networkx as nx


class TemporalDiscovery(OneToOneFeatureMixin, TransformerMixin, WritersMixin, BaseEstimator):
    """Learn a lagged causal graph, and why values are missing, from a series or a panel.

    Each column has one equation, which holds at every step. It may read the other columns at that
    step, any column at the steps before, a trend and seasons. A gap is drawn once, given its past
    and its future. In a panel each unit has latent levels of its own, and may leave for good.

    Read more in :ref:`series`.

    Parameters
    ----------
    estimator : MLiNGAM, ImputeThenDiscover or EncoderRLDiscovery, default=None
        Searches the graph. Its knowledge, sparsity, reading of the columns, device and seed all
        apply. None is ``MLiNGAM(random_state=0)``.
    lags : int or "auto", default=1
        How many steps back a cause may lie. ``"auto"`` keeps the longest lag that the estimator's
        penalised likelihood finds worth an edge.
    time : str or int, default=None
        The column or the index level with the times: numbers, dates, durations or periods. The
        commonest interval is a step, and a step with no row is a gap in every column. None takes
        an index of dates or periods, or else the order of the rows.
    unit : str or int, default=None
        The column or the index level that tells the series of a panel apart.

    Attributes
    ----------
    variables_ : ndarray of shape (n_variables,)
        The names of the columns other than ``time`` and ``unit``, which index the arrays below.
    adjacency_matrices_ : ndarray of shape (``lags_`` + 1, n_variables, n_variables)
        ``[k, i, j]`` is the effect of column ``j`` on column ``i``, ``k`` steps later, as in
        ``lingam.VARLiNGAM``. The edges of a column that is constant within a unit are at lag 0.
    adjacency_matrix_ : ndarray of shape (n_variables, n_variables)
        The DAG at lag 0.
    causal_order_ : ndarray of shape (n_variables,)
        Its order, causes first.
    missingness_graphs_ : ndarray of shape (``lags_`` + 1, n_variables, n_variables)
        ``[k, i, j]`` is the weight of column ``j`` on the log odds that column ``i`` is missing,
        ``k`` steps later.
    missingness_type_ : ndarray of shape (n_variables,)
        ``"complete"``, ``"MCAR"``, ``"MAR"`` or ``"MNAR"``, of the gaps while a unit stays.
    column_kinds_ : ndarray of shape (n_variables,)
        The kind that each column was read as.
    lags_ : int
        The lags that were used.
    n_iter_ : int
        The estimator's rounds.
    converged_ : bool
        Whether the graph had settled.
    n_features_in_ : int
        The number of columns, with ``time`` and ``unit``.
    feature_names_in_ : ndarray of shape (``n_features_in_``,)
        Their names, if they were all strings.

    Examples
    --------
    >>> import numpy as np, pandas as pd
    >>> from skcausalmiss import TemporalDiscovery
    >>> rng = np.random.default_rng(0)
    >>> rain, noise = rng.uniform(size=(2, 1000))
    >>> days = pd.date_range("2020", periods=1000)
    >>> X = pd.DataFrame({"rain": rain, "river": 2 * np.roll(rain, 1) + noise}, index=days)
    >>> model = TemporalDiscovery(lags=2).fit(X.mask(rng.random(X.shape) < 0.2))
    >>> model.get_edges()[["cause", "effect", "lag", "weight"]].round()
      cause effect  lag  weight
    0  rain  river    1     2.0
    """

    _parameter_constraints: ClassVar[dict] = {
        "estimator": [BaseDiscovery, None],
        "lags": [Interval(Integral, 1, None, closed="left"), StrOptions({"auto"})],
        "time": [str, Integral, tuple, None],
        "unit": [str, Integral, tuple, None],
    }

    def __init__(
        self,
        estimator: BaseDiscovery | None = None,
        *,
        lags: int | str = 1,
        time: Hashable | None = None,
        unit: Hashable | None = None,
    ) -> None:
        self.estimator = estimator
        self.lags = lags
        self.time = time
        self.unit = unit

    @fit_context(prefer_skip_nested_validation=False)
    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn the lagged graph, the causes of the gaps and those of leaving.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_samples, n_features)
            One row for each unit and step, with NaN for a gap. It is not changed.
        y : None
            Ignored.

        Returns
        -------
        self
            The fitted estimator.
        """
        table = validate_data(self, as_table(X), skip_check_array=True)
        estimator = MLiNGAM(random_state=0) if self.estimator is None else self.estimator
        estimator._validate_params()
        random = Random(estimator.random_state, resolve_device(estimator.device))
        keys = Keys.of(table, self.time, self.unit)
        study, values, self._grid, self._clock = read_study(
            estimator, table, keys, self.lags, random
        )
        self._study, reader, self._fit = study, study.reader, None
        self._names, self._shown = reader._schema.names, study.shown
        self.lags_ = 1 if isinstance(self.lags, str) else int(self.lags)
        self._graph = LaggedGraph.empty(self.lags_, table.shape[1])
        self.n_iter_, self.converged_ = 1, True
        if not study.is_constant[reader._encoding.columns].all():
            if self.lags == "auto":
                self._fit = study.fit_any_lags(values, self._grid, random)
            else:
                self._fit = study.fit(values, self._grid, self.lags_, random)
            set_aside_idle_constants(study, self._fit.lagging)
            self.lags_, self._graph = self._fit.lagging.n_lags, self._fit.graph
            self.n_iter_, self.converged_ = self._fit.outcome
        self._publish(np.isnan(study.at_steps(values, self._grid)).mean(axis=0))
        if not self.converged_:
            reader._warn_unconverged(self.n_iter_)
        return self

    def get_edges(self) -> pd.DataFrame:
        """List the edges by lag, causes first.

        Returns
        -------
        DataFrame
            ``cause``, ``effect``, ``lag``, ``weight``, ``oriented`` and ``direction_probability``.
            An edge with a lag is oriented by the order of time.
        """
        check_is_fitted(self)
        return export.edge_table(self._graph, self._shown[self.causal_order_], self._names)

    def get_dropout_causes(self) -> pd.DataFrame:
        """List what makes a unit leave for good.

        Returns
        -------
        DataFrame
            ``cause``, ``lag`` and ``weight``, which is on the log odds of leaving. Lag 1 is the
            last step at which the unit was seen, and a constant column has lag 0.
        """
        check_is_fitted(self)
        lags, causes = np.nonzero(self._graph.leaving)
        names, weights = pd.Index(self._names, tupleize_cols=False), self._graph.leaving
        return pd.DataFrame({"cause": names[causes], "lag": lags, "weight": weights[lags, causes]})

    def total_effect(
        self,
        cause: Hashable,
        effect: Hashable,
        values: Sequence[Any] | None = None,
        *,
        lag: int = 0,
    ) -> float | pd.Series:
        """Return how much the mean of ``effect`` changes, ``lag`` steps after ``cause`` is set.

        Parameters
        ----------
        cause, effect : str or int
            Columns, by name or by their position in ``X``.
        values : pair, default=None
            As in `impulse_response`.
        lag : int, default=0
            The steps between the change and its effect.

        Returns
        -------
        float or Series
            For a nominal effect, the change in the probability of each label.
        """
        check_is_fitted(self)
        check_scalar(lag, "lag", Integral, min_val=0)
        i = column_index(effect, self._names)
        self._study.reader._refuse_set_aside([i], "The fit tells no effect to or from")
        if self._study.is_constant[i]:
            raise ValueError(
                f"The {name_columns([self._names[i]])} is constant within a unit, so it does not "
                "change over the steps. Fit an estimator to one row of each unit for effects on it."
            )
        return self._responses(cause, [(lag, i)], values)[lag, i]

    def impulse_response(
        self, cause: Hashable, n_steps: int = 10, values: Sequence[Any] | None = None
    ) -> pd.DataFrame:
        """Follow a change in one column through the steps after it.

        The cause is set at one step, and then follows its equation again. A column that is
        constant within a unit stays changed, while the other such columns are held as they are.
        A warning names any edges that the answer rests on and that are not ``oriented``.

        Parameters
        ----------
        cause : str or int
            A column, by name or by its position in ``X``.
        n_steps : int, default=10
            How many steps to follow it for.
        values : pair, default=None
            The values of the cause before and after. By default the change is of one unit, or
            between the two values of a binary column. A nominal cause needs them.

        Returns
        -------
        DataFrame of shape (n_steps + 1, n_columns)
            The change in the mean of each varying column, by ``lag``. A nominal one has a column
            ``(name, label)`` for the probability of each label.

        Examples
        --------
        >>> import numpy as np, pandas as pd
        >>> from scipy.signal import lfilter
        >>> from skcausalmiss import TemporalDiscovery
        >>> noise = np.random.default_rng(0).uniform(-1, 1, 5000)
        >>> X = pd.DataFrame({"level": lfilter([1], [1, -0.8], noise)})
        >>> TemporalDiscovery().fit(X).impulse_response("level", 2)["level"].round(1).tolist()
        [1.0, 0.8, 0.6]
        """
        check_is_fitted(self)
        check_scalar(n_steps, "n_steps", Integral, min_val=0)
        fitted = self._study.reader._encoding.columns
        varying = sorted(fitted[~self._study.is_constant[fitted]].tolist())
        changes = self._responses(cause, [*product(range(n_steps + 1), varying)], values)
        return response_table(changes, varying, n_steps, self._names)

    def score(self, X: Any, y: Any = None) -> float:
        """Return the mean log likelihood of a step's cells and gaps, given the steps before it.

        Every step of ``X`` but the first of each unit is scored, whatever the lags, so fits with
        different ``lags`` can be compared. Nothing but ``X`` is used for its past. Whether a unit
        leaves is not scored, since the border of a fold looks the same.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_samples, n_features)
            Later steps, or other units.
        y : None
            Ignored.

        Returns
        -------
        float
            In the columns' own units. Higher is better.
        """
        values, grid = self._read(X)
        return later.score(self._study, self._fit, values, grid, self._random(0))

    def transform(self, X: Any) -> Any:
        """Fill each gap with its mean, or its most probable label, given its past and its future.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_samples, n_features)
            A series or a panel, with NaN for a gap.

        Returns
        -------
        ndarray or DataFrame of shape (n_samples, n_features)
            A filled copy of the same rows, in the same order. To get the steps that have no row,
            add empty rows for them first.
        """
        values, grid = self._read(X)
        (filled,) = later.filled(self._study, self._fit, values, grid, None, self._random(0))
        return self._study.reader._schema.restore(filled, X, output=output_library(self))

    def sample_imputations(
        self, X: Any, n: int = 5, *, refit: bool = True, random_state: Seed = None
    ) -> list[Any]:
        """Draw several completions of the rows, for analyses that are pooled by Rubin's rules.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_samples, n_features)
            A series or a panel, with NaN for a gap.
        n : int, default=5
            The number of completions.
        refit : bool, default=True
            Draw each under a model fitted to a resample of the units of ``X``, or of blocks of its
            one series. This costs ``n`` fits. With False the fitted model is taken as true.
        random_state : int, RandomState or None, default=None
            The seed of the draws. None takes the estimator's.

        Returns
        -------
        list of ndarray or DataFrame
            Filled copies of ``X``, which are frames if it is one.
        """
        values, grid = self._read(X)
        check_scalar(n, "n", Integral, min_val=1)
        reader = self._study.reader
        random = self._random(reader.random_state if random_state is None else random_state)
        if refit and self._fit is not None and np.isnan(values).any():
            fits = (self._study.refit(values, grid, self.lags_, random) for _ in range(n))
            draws = [later.filled(self._study, fit, values, grid, 1, random)[0] for fit in fits]
        else:
            draws = later.filled(self._study, self._fit, values, grid, n, random)
        return [reader._schema.restore(filled, X, keep_frame=True) for filled in draws]

    def to_networkx(self, missingness: bool = False) -> nx.DiGraph:
        """Return the DAG of one step: its columns by name, and earlier causes as ``(name, lag)``.

        Parameters
        ----------
        missingness : bool, default=False
            Add a node for the gaps of each column that has any, and one for leaving after the step.

        Returns
        -------
        networkx.DiGraph
            Each edge has the other columns of `get_edges` as attributes, and ``signed``. The node
            of a column has the attributes ``column`` and ``lag``. `to_dot` and `to_dagitty` write
            this graph, with ``x[t-1]`` for the column ``x`` one step earlier.
        """
        graph = export.lagged_graph(self.get_edges(), [*self.variables_], self.column_kinds_)
        if missingness:
            leaving = self._graph.leaving[:, self._shown] if self._grid.leaves.any() else None
            export.add_gaps(graph, self.missingness_graphs_, self.missingness_type_, leaving)
        return graph

    def summary(self) -> str:
        """Describe the fit in plain words: the steps, the edges, the gaps, and why units leave.

        Returns
        -------
        str
            Text to print, which also shows as it is at a prompt or in a notebook.
        """
        check_is_fitted(self)
        reader, graph, grid = self._study.reader, self._graph, self._grid
        columns = summary.columns_of(reader, self._fit)
        set_aside = {j: why for j, why in reader._set_aside.items() if j in self._shown}
        fitted = reader._encoding.columns
        return plain.Summary.of(
            summary.describe_steps(type(reader).__name__, grid, len(self._shown), self.lags_),
            plain.describe_kinds(columns),
            summary.describe_inputs(self._fit.lagging, fitted, columns) if self._fit else "",
            summary.describe_edges(self.get_edges(), self._names, columns, graph.is_flawed),
            summary.describe_gaps(graph, self._gap_shares, self._types, columns),
            summary.describe_leaving(graph, grid, columns),
            plain.describe_outliers(reader.outliers_, columns),
            plain.describe_set_aside(set_aside, columns),
            plain.describe_convergence(self.converged_, self.n_iter_),
        )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _publish(self, gap_shares: np.ndarray) -> None:
        shown, graph = self._shown, self._graph
        self._gap_shares = gap_shares * np.isin(range(len(gap_shares)), shown)
        self._types = _missingness_types(graph.missingness.any(axis=0), self._gap_shares > 0)
        self.variables_ = np.fromiter(self._names, object)[shown]
        self.adjacency_matrices_ = graph.weights[:, shown][:, :, shown]
        self.adjacency_matrix_ = self.adjacency_matrices_[0]
        precedes = self._study.knowledge.present.resolve(self._names).take(shown).precedes
        is_constant = self._study.is_constant[shown]
        precedes &= is_constant[:, None] == is_constant
        self.causal_order_ = topological_order((self.adjacency_matrix_ != 0) | precedes)
        self.missingness_graphs_ = graph.missingness[:, shown][:, :, shown]
        self.missingness_type_ = self._types[shown]
        self.column_kinds_ = self._study.reader.column_kinds_[shown]

    def _random(self, seed: Seed) -> Random:
        return Random(seed, resolve_device(self.estimator.device if self.estimator else "cpu"))

    def _read(self, X: Any) -> tuple[np.ndarray, Grid]:
        """Return later rows as floats, and their steps on the fitted clock."""
        check_is_fitted(self)
        values = self._study.reader._schema.read(self, X)
        return values, Grid.of(Keys.of(as_table(X), self.time, self.unit), self._clock)[0]

    def _named_graph(self, missingness: bool) -> nx.DiGraph:
        return export.with_texts(self.to_networkx(missingness))

    def _responses(
        self, cause: Hashable, ends: list[tuple[int, int]], values: Sequence[Any] | None
    ) -> Changes:
        j = column_index(cause, self._names)
        return responses(self._study.reader, self._fit, j, ends, values)
