"""Multiple imputation around any imputer and any learner."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import islice
from numbers import Integral
from typing import Any, ClassVar

import numpy as np
import torch
from sklearn.base import clone
from sklearn.utils.parallel import delayed

from skcausalmiss._data import Data
from skcausalmiss._estimators import effects
from skcausalmiss._estimators.base import BaseDiscovery
from skcausalmiss._estimators.direct_lingam import DirectLiNGAM
from skcausalmiss._estimators.graph_estimator import GraphEstimator
from skcausalmiss._estimators.mlingam import MLiNGAM
from skcausalmiss._estimators.parts import WRAP_IT, LearnedGraph, UserTable
from skcausalmiss._graph.algorithms import Edges
from skcausalmiss._graph.constraints import Constraints
from skcausalmiss._graph.knowledge import Knowledge
from skcausalmiss._jobs import run_jobs
from skcausalmiss._methods.augmentation import gaussian_imputations, graph_draws
from skcausalmiss._methods.given import plan_keeping
from skcausalmiss._methods.pooling import FixedGraph, search_supported_edges, seen_together, vote
from skcausalmiss._methods.rubin import rubins_rules
from skcausalmiss._nodes.design import Design
from skcausalmiss._search.discovery import Discovery, turn_arrows
from skcausalmiss._search.state import Search
from skcausalmiss._search.structural_em import Outcome
from skcausalmiss._search.task import Task
from skcausalmiss._sklearn import HasMethods, Interval, StrOptions
from skcausalmiss._torch import Device, Random, Seed

# With few imputations an interval needs a t quantile, so a small table gets more than a large one.
MIN_REDRAWS, MAX_REDRAWS = 8, 40
REDRAWN_CELLS = 600_000


class ImputeThenDiscover(BaseDiscovery):
    """Impute several times, learn a graph from each table, and pool the graphs.

    The usual pipeline fills the gaps once, and its learner takes the guesses for data. Here the
    learner only proposes edges. A linear learner's are kept if the observed cells support them,
    and a non-linear learner's if most imputations have them. The result is one DAG, with weights
    and standard errors by Rubin's rules.

    Parameters
    ----------
    imputer : transformer, default=None
        Any scikit-learn imputer, or a pipeline around one. It sees the table as floats, in its
        own units and column order, with a 0/1 column for each label of a nominal one. Each
        imputation fits a copy, with new seeds for every ``random_state`` in it. If the first two
        agree, it is deterministic and counts once.

        None takes posterior draws from one fit of the model of
        `~skcausalmiss.impute.GaussianImputer`. The weights then come from 8 to 40 further
        imputations, drawn under the pooled graph and its own equations.
    discoverer : estimator, default=None
        A learner for complete tables: one of this package's, one of lingam's, or a
        `FunctionDiscovery`. After ``fit``, its ``adjacency_matrix_[i, j]`` must be the edge from
        j to i. It is copied and seeded like the imputer. A column that is set aside keeps its
        place, but holds coin tosses. A nominal one holds the codes 0, 1, 2, ... by falling
        frequency. None is `DirectLiNGAM` on ``device``, and the likelihood then also tries every
        pair with a column that is not continuous. With no more rows than columns it is `MLiNGAM`.
    n_imputations : int, default=3
        The number of completed tables that the learner is fitted to. With an imputer of your own
        the standard errors rest on them too: take about 20 for those.
    prune : "auto" or bool, default="auto"
        Whether to choose among the learner's edges by the likelihood of the observed
        cells, instead of by a majority. ``"auto"`` does so if the learner is linear: this
        package's say whether they are, and any other is if its matrix holds weights close to
        those of least squares. One that only marks edges is never pruned unless you ask.
    knowledge : Knowledge, default=None
        What is known about the graph and about the causes of the gaps. It always holds.
    sparsity : float, default=1.0
        Multiplies the penalty on an edge, in the pruning and in the missingness graph.
    max_iter : int, default=30
        The most rounds of structural EM, which prunes the edges and finds the causes of the gaps.
    missing_values : scalar, list or dict, default=np.nan
        Codes for a gap, for all columns or by column. The imputer sees every gap as NaN.
    column_kinds : dict, default=None
        The kind of some columns, by name or position, in place of the one that is recognised:
        ``"continuous"``, ``"semicontinuous"``, ``"count"``, ``"ordinal"``, ``"binary"``,
        ``"nominal"`` or ``"ignored"``.
    bounds : dict, default=None
        ``(low, high)`` for the fills of some columns, with None for an open side. By default
        nothing is filled below zero in a column that has no negative value.
    mask_outliers : bool, default=True
        Whether `fit` treats gross errors in continuous columns as unknown values.
    n_jobs : int, default=None
        The number of joblib's workers, which run the copies. It does not change the result.
    device : str, int or torch.device, default="cpu"
        Where the defaults and the pooling run. ``"auto"`` takes a CUDA device if there is one.
    random_state : int, RandomState or None, default=None
        The seed of everything, the imputer and the learner included.
    verbose : bool, default=False
        Show progress bars.

    Attributes
    ----------
    adjacency_matrix_ : ndarray of shape (n_features, n_features)
        A DAG. ``[i, j]`` is the effect of column ``j`` on column ``i`` in their own units: the
        average slope of the mean, or of the log odds if ``i`` is binary. An edge that is curved or
        has a nominal end has a :ref:`strength <strengths>` instead, which is never zero.
    standard_errors_ : ndarray of shape (n_features, n_features)
        Those of the weights, given the graph, zero where there is no edge, and NaN for a strength.
        All are NaN if the gaps were filled only once, or if ``regression_`` is not linear.
    edge_frequencies_ : ndarray of shape (n_features, n_features)
        The share of the imputations in which the learner found each edge, before any pruning.
    estimators_ : list
        The fitted copies of the learner, one for each imputation. A complete table has one.
    pruned_ : bool
        Whether the edges were chosen by the likelihood.
    regression_ : {"linear", "quadratic", "gp"}
        The equations behind the weights, `score`, `transform` and `total_effect`. Without
        pruning, they are the ones that fit the pooled graph best.
    causal_order_ : ndarray of shape (n_features,)
        Column indices, causes first.
    missingness_graph_ : ndarray of shape (n_features, n_features)
        ``[i, j]`` is the logistic weight of column ``j`` on "column ``i`` is missing".
    missingness_type_ : ndarray of shape (n_features,)
        ``"complete"``, ``"MCAR"``, ``"MAR"`` or ``"MNAR"`` for each column.
    column_kinds_ : ndarray of shape (n_features,)
        The kind that each column was read as.
    outliers_ : ndarray of shape (n_outliers, 2)
        The row and the column, by position, of each cell that was masked as a gross error.
    n_iter_ : int
        The rounds of pruning. Without it, 1 if the fit converged.
    converged_ : bool
        Whether the graph and the causes of the gaps stopped changing within ``max_iter`` rounds.
    n_features_in_ : int
        The number of columns.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if ``X`` is a frame with text names.

    See Also
    --------
    MLiNGAM : Faster, if you need neither standard errors nor parts of your own.
    FunctionDiscovery : Wraps the learners of other packages.

    Examples
    --------
    >>> import numpy as np
    >>> from skcausalmiss import ImputeThenDiscover
    >>> rng = np.random.default_rng(0)
    >>> dose, noise = rng.uniform(size=(2, 2000))
    >>> X = np.column_stack([dose, 2 * dose + noise])
    >>> X[rng.random(X.shape) < 0.2] = np.nan
    >>> model = ImputeThenDiscover(random_state=0).fit(X)
    >>> model.get_edges()[["cause", "effect", "weight", "oriented"]].round(1)
       cause  effect  weight  oriented
    0      0       1     2.0      True
    >>> print(f"{model.standard_errors_[1, 0]:.2f}")
    0.03
    """

    _parameter_constraints: ClassVar[dict] = {
        **BaseDiscovery._parameter_constraints,
        "imputer": [HasMethods(["fit_transform"]), None],
        "discoverer": "no_validation",
        "n_imputations": [Interval(Integral, 1, None, closed="left")],
        "prune": [StrOptions({"auto"}), "boolean"],
        "max_iter": [Interval(Integral, 1, None, closed="left")],
        "n_jobs": [Integral, None],
    }

    def __init__(
        self,
        imputer: Any = None,
        discoverer: Any = None,
        *,
        n_imputations: int = 3,
        prune: bool | str = "auto",
        knowledge: Knowledge | None = None,
        sparsity: float = 1.0,
        max_iter: int = 30,
        missing_values: Any = np.nan,
        column_kinds: Mapping | None = None,
        bounds: Mapping | None = None,
        mask_outliers: bool = True,
        n_jobs: int | None = None,
        device: Device = "cpu",
        random_state: Seed = None,
        verbose: bool = False,
    ) -> None:
        self.imputer = imputer
        self.discoverer = discoverer
        self.n_imputations = n_imputations
        self.prune = prune
        self.knowledge = knowledge
        self.sparsity = sparsity
        self.max_iter = max_iter
        self.missing_values = missing_values
        self.column_kinds = column_kinds
        self.bounds = bounds
        self.mask_outliers = mask_outliers
        self.n_jobs = n_jobs
        self.device = device
        self.random_state = random_state
        self.verbose = verbose

    def _read(self, X: Any, random: Random) -> tuple[np.ndarray, Data, Constraints]:
        """Read the table, and publish what holds if it has no column to learn from."""
        values, data, constraints = super()._read(X, random)
        self.standard_errors_ = np.full(constraints.allowed.shape, np.nan)
        self.edge_frequencies_ = np.zeros(constraints.allowed.shape)
        self.estimators_: list[Any] = []
        self.pruned_, self.regression_ = False, "linear"
        return values, data, constraints

    def _discover(self, task: Task, values: np.ndarray) -> Discovery:
        learner = self._learner(is_wide=len(values) <= values.shape[1])
        table = UserTable.of(task, values, self._encoding, self._schema.names)
        # The user's parts may need gradients, so they run outside this mode.
        with torch.inference_mode():
            task = replace(task, warmed=task.warm_up())
        fills = self._impute(table, task)
        calls = [delayed(table.learn)(learner, fill, task.random.seed()) for fill in fills]
        graphs = self._in_parallel("Learning", calls)
        self.estimators_ = [graph.learner for graph in graphs]
        with torch.inference_mode():
            search, outcome = self._pool_edges(graphs, task)
            judgement = turn_arrows(search) if self.pruned_ and self._may_turn else None
            if self.regression_ == "linear":
                self._pool_weights(fills, task.data, search)
            found = Discovery.of(search, outcome, judgement)
        vouched = self._vouched_for(graphs, task.constraints)
        return found._replace(judgement=found.judgement.doubting(~vouched))

    def _learner(self, is_wide: bool) -> Any:
        """Return the learner to copy, with the knowledge and the kinds if it can take them."""
        learner = self.discoverer
        if learner is None:
            learner = (MLiNGAM if is_wide else DirectLiNGAM)(device=self.device)
        if not hasattr(learner, "fit"):
            raise ValueError(f"The discoverer {learner!r:.80} has no fit method. {WRAP_IT}")
        if not isinstance(learner, GraphEstimator):
            return learner
        names, declarable = self._schema.names, self._encoding.declarable_kinds.items()
        kinds = {names[j]: kind for j, kind in declarable if kind != "ignored"}
        offered = {"knowledge": self.knowledge, "column_kinds": kinds}
        unset = (name for name, value in learner.get_params().items() if value is None)
        return clone(learner).set_params(**{k: offered[k] for k in offered.keys() & unset})

    def _impute(self, table: UserTable, task: Task) -> list[np.ndarray]:
        """Return the fills: one alone if there is no gap, or if the imputer repeats itself."""
        if not task.data.unknown.any():
            return [np.zeros(0)]
        if self.imputer is None:
            with torch.inference_mode():
                tables = islice(gaussian_imputations(task.warm_up()), self.n_imputations)
                return [values[task.data.unknown].cpu().numpy() for values in tables]
        seeds = [task.random.seed() for _ in range(self.n_imputations)]
        calls = [delayed(table.impute)(self.imputer, seed) for seed in seeds]
        fills = self._in_parallel("Imputing", calls[:2])
        if np.allclose(fills[0], fills[-1], rtol=0, atol=1e-9):
            return fills[:1]
        return fills + self._in_parallel("Imputing", calls[2:])

    def _in_parallel(self, stage: str, calls: list[Any]) -> list[Any]:
        return run_jobs(calls, self.n_jobs, stage, self.verbose)

    def _pool_edges(self, graphs: list[LearnedGraph], task: Task) -> tuple[Search, Outcome]:
        """Return a search that stands at the pooled graph."""
        frequencies = np.mean([graph.edges for graph in graphs], axis=0)
        is_linear = np.mean([graph.is_linear for graph in graphs]) > 0.5
        self.edge_frequencies_ = self._spread(frequencies)
        self.pruned_ = bool(is_linear if self.prune == "auto" else self.prune)
        if self.pruned_:
            pool = (frequencies > 0) | (frequencies.T > 0) & self._may_turn | self._misread_pairs()
            return search_supported_edges(task, frequencies, pool, range(self.max_iter))
        shown = seen_together(task.warm_up().copies)
        voted = FixedGraph(vote(frequencies * shown, task.constraints))
        search, outcome = voted.search(task, range(self.max_iter))
        self.regression_ = voted.regression
        return search, outcome._replace(n_rounds=1) if outcome.converged else outcome

    @property
    def _may_turn(self) -> bool:
        """DirectLiNGAM takes discrete columns for causes, so the likelihood may turn its edges."""
        return isinstance(self.estimators_[0], DirectLiNGAM)

    def _misread_pairs(self) -> Edges:
        """Return the pairs with a column whose edges a linear learner can miss."""
        kinds, learner = self.column_kinds_[self._encoding.columns], self.estimators_[0]
        if isinstance(learner, DirectLiNGAM):
            misread = kinds != "continuous"
        else:
            misread = (kinds == "nominal") & (not isinstance(learner, BaseDiscovery))
        return misread | misread[:, None]

    def _vouched_for(self, graphs: list[LearnedGraph], constraints: Constraints) -> Edges:
        """Return the arrows that the learner stands by, or had no say in."""
        frequencies = np.mean([graph.edges for graph in graphs], axis=0)
        doubts = np.mean([graph.undirected for graph in graphs], axis=0)
        # Most graphs that join the pair must give it this direction.
        agreed = (frequencies - doubts > (frequencies + frequencies.T) / 2) | ~constraints.allowed.T
        return agreed | self._may_turn | self._misread_pairs() if self.pruned_ else agreed

    def _pool_weights(self, fills: list[np.ndarray], data: Data, search: Search) -> None:
        """Give the search the equations of Rubin's rules, and publish their errors."""
        chain = search.chain
        completions = self._completions(fills, data, search)
        designs = (Design(z, chain.copies.n_rows, chain.spans) for z in completions)
        groups, within, between = rubins_rules(designs, search.equations)
        search.equations = plan_keeping(groups, chain.layout)
        if not chain.has_gaps or self.imputer is None or len(fills) > 1:
            errors = np.sqrt(within + between if chain.has_gaps else within)
            in_user_units = effects.in_user_units(errors, self._encoding)
            self.standard_errors_ = np.abs(self._spread(in_user_units))

    def _completions(
        self, fills: list[np.ndarray], data: Data, search: Search
    ) -> Iterator[torch.Tensor]:
        """Yield the terms of the tables that the weights are fitted to, with shuffled rows."""
        chain = search.chain
        if self.imputer is None and chain.has_gaps:
            cheap = min(REDRAWN_CELLS // data.values.numel(), MAX_REDRAWS)
            burn_in = max(cheap - MIN_REDRAWS, 0) // 2
            n_redraws = max(self.n_imputations, MIN_REDRAWS, cheap)
            yield from (z for _, z in islice(graph_draws(search), burn_in, burn_in + n_redraws))
            return
        for fill in fills:
            values = data.values.masked_scatter(data.unknown, data.values.new_tensor(fill))
            yield chain.layout.expand(replace(data, values=values)[chain.copies.shuffle])
