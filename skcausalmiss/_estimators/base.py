"""The base of the estimators that model the gaps: one fit around one hook, and its model."""

import warnings
from abc import abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from copy import copy
from dataclasses import replace
from numbers import Integral, Real
from time import monotonic
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import pandas as pd
import torch
from sklearn.base import OneToOneFeatureMixin, TransformerMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags, check_scalar
from sklearn.utils.validation import check_is_fitted

from skcausalmiss._data import MAX_COLUMNS, MIN_ROWS, Data, Encoding, rows_to_fit
from skcausalmiss._estimators import coefficients, effects, summary
from skcausalmiss._estimators.graph_estimator import GraphEstimator
from skcausalmiss._graph.algorithms import topological_order
from skcausalmiss._graph.constraints import Constraints
from skcausalmiss._graph.knowledge import Knowledge
from skcausalmiss._indices import marked
from skcausalmiss._messages import name_columns
from skcausalmiss._search.directions.judge import SURE, Judgement
from skcausalmiss._search.discovery import Discovery
from skcausalmiss._search.task import Task
from skcausalmiss._sem.effects import EFFECT_DRAWS
from skcausalmiss._sem.model import Model
from skcausalmiss._sem.posterior import best_guesses, draw_completions, log_likelihood
from skcausalmiss._sklearn import Interval, fit_context, output_library
from skcausalmiss._threads import serial_if
from skcausalmiss._torch import CPU, Random, Seed, moved, resolve_device
from skcausalmiss._warn import warn

if TYPE_CHECKING:
    import networkx as nx

SERIAL_CELLS = 2**15  # a smaller table gains nothing from more threads


class BaseDiscovery(OneToOneFeatureMixin, TransformerMixin, GraphEstimator):
    """An estimator of a causal graph and of the reasons for the gaps in a table."""

    _parameter_constraints: ClassVar[dict] = {
        **GraphEstimator._parameter_constraints,
        "sparsity": [Interval(Real, 0, None, closed="left")],
        "column_kinds": [Mapping, None],
        "bounds": [Mapping, None],
        "mask_outliers": ["boolean"],
        "verbose": ["verbose"],
    }

    _max_columns: ClassVar[int] = MAX_COLUMNS

    sparsity: float
    column_kinds: Mapping | None
    bounds: Mapping | None
    mask_outliers: bool

    @abstractmethod
    def _discover(self, task: Task, values: np.ndarray) -> Discovery:
        """Find the graph and fit its model. ``values`` are the same rows in the user's units."""

    @fit_context(prefer_skip_nested_validation=False)
    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn the graph and the missingness mechanisms.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_samples, n_features)
            The table, with NaN for a gap. It is not changed.
        y : None
            Ignored.

        Returns
        -------
        self
            The fitted estimator.
        """
        started, random = monotonic(), Random(self.random_state, resolve_device(self.device))
        values, data, constraints = self._read(X, random)
        encoding = self._encoding
        self._model: Model | None = None
        weights = missingness = np.zeros((0, 0))
        judgement, self.n_iter_, self.converged_ = Judgement(weights, weights != 0), 1, True
        if len(encoding.columns):
            found = self._run(data, values, constraints, random, monotonic() - started)
            model, weights, missingness, judgement, (self.n_iter_, self.converged_) = found
            self._model = moved(model, random.device, CPU)
        self.adjacency_matrix_ = self._spread(effects.in_user_units(weights, encoding)) + 0.0
        self.missingness_graph_ = self._spread(effects.per_user_unit(missingness, encoding)) + 0.0
        has_gaps, declared = self._counts.n_gaps > 0, constraints.indicator_required.diagonal()
        causes = (self.missingness_graph_ != 0) | np.diag(declared)
        self.missingness_type_ = _missingness_types(causes, has_gaps)
        joined = (self.adjacency_matrix_ != 0) | (self.adjacency_matrix_ != 0).T
        self._unidentified = declared & has_gaps & ~joined.any(axis=1)
        for j in marked(self._unidentified & (self.missingness_graph_.diagonal() == 0)):
            warn(summary.unidentified(name_columns([self._schema.names[j]]), weight=0))
        self.causal_order_ = topological_order((self.adjacency_matrix_ != 0) | constraints.precedes)
        self._chances, self._is_flawed = map(self._spread, judgement)
        self._oriented = (self.adjacency_matrix_ != 0) & (self._chances >= SURE)
        if not self.converged_:
            self._warn_unconverged(self.n_iter_)
        return self

    def score(self, X: Any, y: Any = None) -> float:
        """Return the mean log likelihood of the rows' observed cells and of their gaps.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_samples, n_features)
            The table, with NaN for a gap.
        y : None
            Ignored.

        Returns
        -------
        float
            In the columns' own units. Higher is better.
        """
        check_is_fitted(self)
        values = self._schema.read(self, X)
        if self._model is None:
            return 0.0
        with self._on_device(self._model, values) as (model, data):
            in_standard_units = log_likelihood(model, data).mean().item()
        return float(in_standard_units + self._encoding.log_jacobian(values).mean())

    def transform(self, X: Any) -> Any:
        """Fill each gap with its mean given the row's observed cells and which cells are missing.

        A binary column, or one of labels, gets its most probable value. Observed cells are left as
        they are.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_samples, n_features)
            The table, with NaN for a gap.

        Returns
        -------
        ndarray or DataFrame of shape (n_samples, n_features)
            A filled copy. It is a frame if ``X`` is one that has labels, or after `set_output`.
        """
        check_is_fitted(self)
        values = self._schema.read(self, X)
        guesses = values[:, :0]
        if self._model is not None:
            with self._on_device(self._model, values) as (model, data):
                guesses = best_guesses(model, data).cpu().numpy()
        filled = self._encoding.fill(values, guesses)
        return self._schema.restore(filled, X, output=output_library(self))

    def sample_imputations(
        self, X: Any, n: int = 5, *, refit: bool = True, random_state: Seed = None
    ) -> list[Any]:
        """Draw several completions of a table, for analyses that are pooled by Rubin's rules.

        A gap is drawn given the row's observed cells and which cells are missing.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_samples, n_features)
            The table, with NaN for a gap.
        n : int, default=5
            The number of completions.
        refit : bool, default=True
            Draw each completion under a model fitted to a new bootstrap resample of ``X``, so
            that their spread includes the uncertainty of the graph and of its parameters. This
            costs ``n`` fits. With False the fitted model is taken as true, which suits rows that
            it was not fitted to, but makes pooled intervals too narrow on those that it was.
        random_state : int, RandomState or None, default=None
            The seed of the draws. None takes the estimator's.

        Returns
        -------
        list of ndarray or DataFrame
            Filled copies of ``X``, which are frames if it is one.

        Examples
        --------
        >>> from skcausalmiss import MLiNGAM
        >>> from skcausalmiss.datasets import ampute, make_linear
        >>> X, _ = make_linear(300, 3, noise="uniform", random_state=0)
        >>> X, _ = ampute(X, "MNAR", random_state=0)
        >>> tables = MLiNGAM(random_state=0).fit(X).sample_imputations(X, 2)
        >>> len(tables), bool(np.isnan(tables).any())
        (2, False)
        """
        check_is_fitted(self)
        check_scalar(n, "n", Integral, min_val=1)
        values = self._schema.read(self, X)
        seed = self.random_state if random_state is None else random_state
        random = Random(seed, resolve_device(self.device))
        if refit and self._model is not None and np.isnan(values).any():
            models = (self._refitted(values, random) for _ in range(n))
            draws = [self._complete(model, values, 1, random)[0] for model in models]
        else:
            draws = self._complete(self._model, values, n, random)
        return [self._schema.restore(filled, X, keep_frame=True) for filled in draws]

    def to_networkx(self, missingness: bool = False) -> nx.DiGraph:
        """Return the graph, with the column names as nodes and arrows from cause to effect.

        Parameters
        ----------
        missingness : bool, default=False
            Add a node for each column with gaps, named ``R_`` and the column's name, with arrows
            from the causes of those gaps. Its attribute ``indicator_of`` is the column.

        Returns
        -------
        networkx.DiGraph
            Each edge has the other columns of `get_edges` as attributes, and ``signed``, which is
            false for the strength of an edge with a nominal end.
        """
        graph, names = super().to_networkx(), self._schema.names
        for i in marked(self.missingness_type_ != "complete") if missingness else ():
            indicator = f"R_{names[i]}"
            while indicator in graph:
                indicator += "_"
            graph.add_node(indicator, indicator_of=names[i])
            for j in marked(self.missingness_graph_[i]):
                weight = float(self.missingness_graph_[i, j])
                graph.add_edge(
                    names[j], indicator, weight=weight, oriented=True, direction_probability=1.0
                )
        nominal = {names[j] for j in marked(self.column_kinds_ == "nominal")}
        for *ends, data in graph.edges(data=True):
            data["signed"] = nominal.isdisjoint(ends)
        return graph

    def get_coefficients(self) -> pd.DataFrame:
        """List the terms of every column's equation, in the columns' own units and labels.

        The rows of one ``effect``, ``scale`` and ``label`` add up to a predictor. A row with no
        ``label`` holds for all the labels of its ``effect``.

        Returns
        -------
        DataFrame
            One row for each term, with causes before their effects.

            - ``effect``, ``family``: the column, and its kind of regression.
            - ``scale``: what the terms add up to, such as ``"mean"``, ``"log(mean)"`` or
              ``"log odds"``. A semicontinuous column has two.
            - ``label``: whose log odds those are, against the lower value of a binary column or
              the commonest label of a nominal one, which has zeros. An ordinal column has an
              intercept for each level but the last, for the log odds of lying above it.
            - ``term``: ``"intercept"``; ``"value"``, which is per unit of the cause; a logarithm
              such as ``"log(value + 0.5)"``; ``"label"``, which is added where the cause has that
              ``level``, and is zero for the reference label; ``"combination"``, which is the whole
              predictor where a tuple of causes has a tuple of levels; or ``"strength"``, which is
              the weight in `get_edges` of a cause in a curved equation.
            - ``cause``, ``level``: None where they do not apply. Pooled rare labels are a tuple.
            - ``coefficient``.

        Examples
        --------
        >>> import numpy as np, pandas as pd
        >>> from skcausalmiss import Knowledge, MLiNGAM
        >>> rng = np.random.default_rng(0)
        >>> diet = rng.choice(["meat", "fish", "greens"], 600, p=[0.5, 0.3, 0.2])
        >>> X = pd.DataFrame({"diet": diet, "ldl": rng.uniform(-1, 1, 600)})
        >>> X["ldl"] += X["diet"].map({"meat": 130, "fish": 120, "greens": 100})
        >>> model = MLiNGAM(knowledge=Knowledge(roots="diet"), random_state=0).fit(X)
        >>> table = model.get_coefficients().query("effect == 'ldl'")
        >>> table[["scale", "term", "cause", "level", "coefficient"]].round()
          scale       term cause   level  coefficient
        3  mean  intercept  None    None        130.0
        4  mean      label  diet    meat          0.0
        5  mean      label  diet    fish        -10.0
        6  mean      label  diet  greens        -30.0
        """
        check_is_fitted(self)
        return coefficients.coefficient_table(
            self._model, self._encoding, self._schema, self.adjacency_matrix_, self.causal_order_
        )

    def summary(self) -> str:
        """Describe the fit in plain words: how the columns were read, the edges, and the gaps.

        Returns
        -------
        str
            Text to print, which also shows as it is at a prompt or in a notebook.

        Examples
        --------
        >>> import numpy as np, pandas as pd
        >>> from skcausalmiss import MLiNGAM
        >>> dose, noise = np.random.default_rng(0).uniform(size=(2, 1000))
        >>> X = pd.DataFrame({"dose": dose, "level": 2 * dose + noise})
        >>> MLiNGAM(random_state=0).fit(X).summary()
        MLiNGAM fitted to 1,000 rows and 2 columns.
        The table has no gaps.
        <BLANKLINE>
        Columns were read as:
          continuous: dose, level
        <BLANKLINE>
        1 edge (cause -> effect, chance of that direction, weight):
          dose  ->  level  ...%  +...
          Unless noted, a weight is the effect's mean change per unit of the cause.
        <BLANKLINE>
        Converged after ...
        """
        check_is_fitted(self)
        columns = summary.Column.all_of(self._schema, self._encoding, self._model)
        together = summary.missing_together(self._model, self._encoding)
        return summary.Summary.of(
            summary.describe_table(
                type(self).__name__, self._counts, self._n_fitted, self._row_weight
            ),
            summary.describe_kinds(columns),
            summary.describe_edges(self.get_edges(), self._schema.names, columns, self._is_flawed),
            summary.describe_gaps(
                self._counts,
                self.missingness_graph_,
                self.missingness_type_,
                columns,
                together,
                self._unidentified,
            ),
            summary.describe_outliers(self.outliers_, columns),
            summary.describe_set_aside(self._set_aside, columns),
            summary.describe_convergence(self.converged_, self.n_iter_),
        )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _read(self, X: Any, random: Random) -> tuple[np.ndarray, Data, Constraints]:
        """Read the table for `fit`; return the rows to learn from, and what to obey."""
        values, constraints = self._start_fit(
            X, missing_values=self.missing_values, column_kinds=self.column_kinds
        )
        self._counts = summary.Counts.of(np.isnan(values))
        values, kept = rows_to_fit(values, random)
        self._n_fitted = len(kept)
        named = marked(constraints.in_required_links() | constraints.indicator_required.any(axis=0))

        def costs(tables: list[Data]) -> np.ndarray:
            free = Knowledge().resolve(range(len(tables[0].variables)))
            tasks = (Task(t.to(random.device), free, 1.0, Random(0, random.device)) for t in tables)
            return np.array([task.cost() for task in tasks])

        self._encoding, data = Encoding.fit(
            values,
            self._schema,
            column_kinds=self.column_kinds,
            bounds=self.bounds,
            keep=named.tolist(),
            outliers=self.mask_outliers,
            choose=costs,
        )
        self._set_aside, self._row_weight = self._encoding.set_aside, data.row_weight
        self._refuse_set_aside(named.tolist(), "The knowledge requires an edge of")
        self.column_kinds_ = np.array(self._encoding.kinds, dtype=object)
        rows, columns = self._encoding.outliers.T
        # As the engine reads them, since a relation may have filled the cell.
        cells = self._encoding.data(values[rows]).values.float()
        self._errors = [cells[columns == j, k] for k, j in enumerate(self._encoding.columns)]
        self.outliers_ = np.column_stack([kept[rows], columns])
        return values, data, constraints

    def _run(
        self,
        data: Data,
        values: np.ndarray,
        constraints: Constraints,
        random: Random,
        seconds_spent: float = 0.0,
    ) -> Discovery:
        among = self._encoding.constraints(constraints)
        task = Task(data.to(random.device), among, self.sparsity, random, None, seconds_spent)
        with serial_if(data.values.numel() < SERIAL_CELLS):
            return self._discover(task, values)

    def _warn_unconverged(self, n_iter: int) -> None:
        limits = "max_iter or max_time" if getattr(self, "max_time", None) else "max_iter"
        warn(
            f"{type(self).__name__} stopped after {n_iter} iterations while the graph was still "
            f"changing. Raise {limits}, or raise sparsity to drop the doubtful edges.",
            ConvergenceWarning,
        )

    @contextmanager
    def _on_device(self, model: Model, values: np.ndarray) -> Iterator[tuple[Model, Data]]:
        """Offer a fitted model and later rows on the device that is now asked for."""
        device = resolve_device(self.device)
        with torch.inference_mode(), serial_if(values.size < SERIAL_CELLS):
            yield moved(model, CPU, device), self._encoding.data(values).to(device)

    def _as_fitted(self, values: np.ndarray) -> Data:
        """Return rows as `fit` took them: gross errors are unknown, and copies count for less."""
        data = self._encoding.data(values)
        masks = [*map(torch.isin, data.values.float().T, self._errors, strict=True)]
        unknown = data.unknown | torch.column_stack(masks)
        known = data.values.masked_fill_(unknown, 0)
        return replace(data, values=known, unknown=unknown, row_weight=self._row_weight)

    def _spread(self, matrix: np.ndarray) -> np.ndarray:
        """Put a matrix over the fitted columns in the user's column order."""
        columns, d = self._encoding.columns, self._encoding.n_features
        spread = np.zeros((d, d), dtype=matrix.dtype)
        spread[np.ix_(columns, columns)] = matrix
        return spread

    def _named_graph(self, missingness: bool) -> nx.DiGraph:
        return self.to_networkx(missingness)

    def _measured_by(self, cause: int, effect: int) -> list[int]:
        sources = effects.sources_of(effect, self._encoding)
        self._refuse_set_aside([cause, *sources], "The fit tells no effect to or from")
        return sources

    def _total_effect(self, cause: int, effect: int, values: Any) -> float | pd.Series:
        assert self._model is not None
        if values is None and self.column_kinds_[cause] == "nominal":
            raise effects.needs_values(self._schema, cause)
        return effects.total_effects(self._model, self._encoding, cause, values)[effect]

    def _total_effects(self, cause: int, n_draws: int = EFFECT_DRAWS) -> np.ndarray:
        changes = {}
        if self._model is not None and self.column_kinds_[cause] not in ("nominal", "ignored"):
            changes = effects.total_effects(self._model, self._encoding, cause, None, n_draws)
        numbers = {j: change for j, change in changes.items() if isinstance(change, float)}
        return np.array([numbers.get(j, np.nan) for j in range(self.n_features_in_)])

    def _complete(
        self, model: Model | None, values: np.ndarray, n: int, random: Random
    ) -> list[np.ndarray]:
        """Draw ``n`` completions under a model of the fitted columns, in the user's units."""
        draws = [values[:, :0]] * n
        if model is not None:
            with self._on_device(model, values) as (model, data):
                draws = [z.cpu().numpy() for z in draw_completions(model, data, n, random)]
        return [self._encoding.fill(values, z, random.numpy) for z in draws]

    def _refitted(self, values: np.ndarray, random: Random) -> Model | None:
        """Return the model of a resample, or the fitted one if the resample loses a column."""
        values = rows_to_fit(values, random)[0]
        if len(values) < MIN_ROWS:
            raise ValueError(f"{len(values)} rows are too few to refit to. Pass refit=False.")
        rows = values[random.numpy.integers(len(values), size=len(values))]
        data = self._as_fitted(rows)
        cells = data.with_nan().nan_to_num
        if (cells(torch.inf).amin(dim=0) >= cells(-torch.inf).amax(dim=0)).any():
            return self._model
        with warnings.catch_warnings(action="ignore"):  # `fit` has given them once
            found = copy(self)._run(data, rows, self._constraints, random)
        return moved(found.model, random.device, CPU)


def _missingness_types(parents: np.ndarray, has_gaps: np.ndarray) -> np.ndarray:
    cases = [~has_gaps, (parents & has_gaps).any(axis=1), parents.any(axis=1)]
    return np.select(cases, ["complete", "MNAR", "MAR"], default="MCAR").astype(object)
