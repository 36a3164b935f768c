"""Causal discovery by an encoder and reinforcement learning, from a table with gaps."""

import math
from collections.abc import Mapping
from numbers import Integral, Real
from typing import Any, ClassVar

import numpy as np
import torch
from tqdm.auto import tqdm

from skcausalmiss._data import Data
from skcausalmiss._estimators.base import BaseDiscovery
from skcausalmiss._estimators.effects import in_user_units
from skcausalmiss._graph.constraints import Constraints
from skcausalmiss._graph.knowledge import Knowledge
from skcausalmiss._methods.deadline import Deadline
from skcausalmiss._methods.pilot import choose_regression
from skcausalmiss._methods.regressions import CRITERIA, FREE, Regression
from skcausalmiss._methods.rl.acyclicity import Penalty, Projection
from skcausalmiss._methods.rl.agent import Agent
from skcausalmiss._methods.rl.imnet import pretrain
from skcausalmiss._methods.rl.training import PolicyProposer, Training
from skcausalmiss._nodes.positive import Multiplicative
from skcausalmiss._search.discovery import WEIGHT_ROWS, Discovery, turn_arrows
from skcausalmiss._search.skeleton import hold_still
from skcausalmiss._search.state import Search
from skcausalmiss._search.structural_em import Outcome, structural_em
from skcausalmiss._search.task import Task
from skcausalmiss._sem.chain import fit_model
from skcausalmiss._sem.effects import edge_weights
from skcausalmiss._sklearn import Interval, StrOptions
from skcausalmiss._torch import Device, Random, Seed

SAMPLE_ROWS = 10_000  # a longer table is sampled for all but linear equations


class EncoderRLDiscovery(BaseDiscovery):
    """Learn a linear or non-linear causal graph from a table with gaps, by reinforcement learning.

    This is the method of Huang, Zhu, Holloway and Haidar [1]_. A network fills the gaps, a
    Transformer encodes each column, and a decoder samples graphs, which are rewarded by their
    penalised likelihood. The reward is computed on draws of the gaps, which are renewed under
    the best graph so far and corrected for why the cells are missing. Choose this estimator when
    relations are non-linear or the noise is Gaussian. It takes at most 200 columns.

    Parameters
    ----------
    regression : {"auto", "linear", "quadratic", "gp"}, default="auto"
        How a column depends on its parents. ``"gp"`` is a Gaussian process. ``"auto"`` takes the
        one with the best penalised likelihood. A non-linear equation has at most 10 parents, and
        is fitted to at most 10,000 rows.
    criterion : {"auto", "equal_variances", "free_variances", "non_gaussian"}, default="auto"
        What the noise is taken to be. Equal variances can orient linear Gaussian edges, but they
        read the columns' units. ``"auto"`` takes the narrowest that the data support.
    acyclicity : {"projection", "penalty"}, default="projection"
        Project each sampled graph onto an order, or penalise its cycles, as published. Either
        way the result is a DAG.
    refine : bool, default=True
        Search locally around the policy's best graph. The policy then stops as soon as it adds
        nothing to that search, often after one step. If false, the order is the policy's own.
    threshold : float, default=0.0
        Drop the edges whose weights, in the columns' own units, are smaller in size. This comes
        after the pruning by likelihood. The published value is 0.3.
    knowledge : Knowledge, default=None
        What is known about the graph and about the causes of the gaps. It always holds.
    sparsity : float, default=1.0
        Multiplies the penalty on an edge.
    max_iter : int, default=5000
        The most steps of the policy.
    max_time : float, default=None
        Seconds from the start of `fit` after which the best graph so far is kept. The first graph
        and the final fit are always computed. If the limit is reached, the result depends on the
        machine's speed, and there is a warning unless the search had settled.
    n_iter_no_change : int or None, default=50
        The steps of the policy in a round, after which the gaps are drawn anew. With
        ``refine=False``, a round goes on until this many bring no better graph.
        The search stops when rounds change nothing. With None, it takes all ``max_iter`` steps,
        in rounds of 1000, even where the local search needs no help.
    pretrain_iter : int, default=100
        Steps of GAIN for the network that fills the gaps, before the policy's first.
    batch_size : int, default=64
        The graphs sampled in a step.
    learning_rate : float, default=0.001
        Adam's step size. Zero leaves the policy untrained.
    n_layers : int, default=1
        The layers of the Transformer.
    token_size : int, default=64
        The number of rows, drawn anew at each step, whose values make up a column's token.
    initial_bias : float, default=None
        The log odds that all edges start from. None is 0 under projection, and
        ``-log(2 * n_features)`` under the penalties.
    missing_values : scalar, list or dict, default=np.nan
        Codes for a gap, for all columns or by column. NaN is always a gap.
    column_kinds : dict, default=None
        The kind of some columns, by name or position, in place of the one that is recognised:
        ``"continuous"``, ``"semicontinuous"``, ``"count"``, ``"ordinal"``, ``"binary"``,
        ``"nominal"`` or ``"ignored"``.
    bounds : dict, default=None
        ``(low, high)`` for the fills of some columns, with None for an open side. By default
        nothing is filled below zero in a column that has no negative value.
    mask_outliers : bool, default=True
        Whether `fit` treats gross errors in continuous columns as unknown values.
    device : str, int or torch.device, default="cpu"
        Where to compute. ``"auto"`` takes a CUDA device if there is one.
    random_state : int, RandomState or None, default=None
        The seed of the networks, the sampled graphs and the draws of the gaps.
    verbose : bool, default=False
        Show a progress bar.

    Attributes
    ----------
    adjacency_matrix_ : ndarray of shape (n_features, n_features)
        A DAG. ``[i, j]`` is the effect of column ``j`` on column ``i`` in their own units: the
        average slope of the mean, or of the log odds if ``i`` is binary. An edge that is curved or
        has a nominal end has a :ref:`strength <strengths>` instead, which is never zero.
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
    regression_, criterion_ : str
        The ones that were used.
    kernel_ : {"additive", "joint"} or None
        Whether the Gaussian process reads the parents one by one or together.
    warped_ : bool
        Whether some equation is on the log scale, with noise that multiplies its mean.
    reward_curve_ : ndarray of shape (``n_iter_``,)
        The mean reward of the graphs sampled at each step, for one row. It shifts a little when
        the gaps are drawn anew.
    n_iter_ : int
        The steps of the policy. It is 0 if ``max_time`` ran out before the first.
    converged_ : bool
        Whether the graph had stopped improving.
    n_features_in_ : int
        The number of columns.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if ``X`` is a frame with text names.

    See Also
    --------
    MLiNGAM : Faster, for linear relations with non-Gaussian noise.
    skcausalmiss.impute.GAINImputer : The network that fills the gaps, on its own.

    References
    ----------
    .. [1] Huang, Zhu, Holloway and Haidar, "Causal Discovery from Incomplete Data using An Encoder
       and Reinforcement Learning", 2020.

    Examples
    --------
    >>> import numpy as np
    >>> import pandas as pd
    >>> from skcausalmiss import EncoderRLDiscovery
    >>> rng = np.random.default_rng(0)
    >>> dose, noise = rng.normal(size=(2, 1000))
    >>> table = pd.DataFrame({"response": dose**2 + noise, "dose": dose})
    >>> table = table.mask(rng.random(table.shape) < 0.1)
    >>> model = EncoderRLDiscovery(n_iter_no_change=5, random_state=0).fit(table)
    >>> model.regression_
    'quadratic'
    >>> model.get_edges()[["cause", "effect", "oriented"]]
      cause    effect  oriented
    0  dose  response      True
    """

    _parameter_constraints: ClassVar[dict] = {
        **BaseDiscovery._parameter_constraints,
        "regression": [StrOptions({"auto", "linear", "quadratic", "gp"})],
        "criterion": [StrOptions({"auto", *CRITERIA})],
        "acyclicity": [StrOptions({"projection", "penalty"})],
        "refine": ["boolean"],
        "threshold": [Interval(Real, 0, None, closed="left")],
        "max_iter": [Interval(Integral, 1, None, closed="left")],
        "max_time": [Interval(Real, 0, None, closed="neither"), None],
        "n_iter_no_change": [Interval(Integral, 1, None, closed="left"), None],
        "pretrain_iter": [Interval(Integral, 0, None, closed="left")],
        "batch_size": [Interval(Integral, 2, None, closed="left")],
        "learning_rate": [Interval(Real, 0, None, closed="left")],
        "n_layers": [Interval(Integral, 1, None, closed="left")],
        "token_size": [Interval(Integral, 1, None, closed="left")],
        "initial_bias": [Interval(Real, None, None, closed="neither"), None],
    }

    _max_columns: ClassVar[int] = 200  # a step of the policy grows with their cube

    def __init__(
        self,
        regression: str = "auto",
        *,
        criterion: str = "auto",
        acyclicity: str = "projection",
        refine: bool = True,
        threshold: float = 0.0,
        knowledge: Knowledge | None = None,
        sparsity: float = 1.0,
        max_iter: int = 5000,
        max_time: float | None = None,
        n_iter_no_change: int | None = 50,
        pretrain_iter: int = 100,
        batch_size: int = 64,
        learning_rate: float = 1e-3,
        n_layers: int = 1,
        token_size: int = 64,
        initial_bias: float | None = None,
        missing_values: Any = np.nan,
        column_kinds: Mapping | None = None,
        bounds: Mapping | None = None,
        mask_outliers: bool = True,
        device: Device = "cpu",
        random_state: Seed = None,
        verbose: bool = False,
    ) -> None:
        self.regression = regression
        self.criterion = criterion
        self.acyclicity = acyclicity
        self.refine = refine
        self.threshold = threshold
        self.knowledge = knowledge
        self.sparsity = sparsity
        self.max_iter = max_iter
        self.max_time = max_time
        self.n_iter_no_change = n_iter_no_change
        self.pretrain_iter = pretrain_iter
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.n_layers = n_layers
        self.token_size = token_size
        self.initial_bias = initial_bias
        self.missing_values = missing_values
        self.column_kinds = column_kinds
        self.bounds = bounds
        self.mask_outliers = mask_outliers
        self.device = device
        self.random_state = random_state
        self.verbose = verbose

    def _read(self, X: Any, random: Random) -> tuple[np.ndarray, Data, Constraints]:
        """Read the table, and publish what holds if no column is of use."""
        self.regression_, self.criterion_ = "linear", FREE
        self.kernel_: str | None = None
        self.warped_, self.reward_curve_ = False, np.zeros(0)
        return super()._read(X, random)

    def _start_fit(self, X: Any, **reading: Any) -> tuple[np.ndarray, Constraints]:
        values, constraints = super()._start_fit(X, **reading)
        if values.shape[1] > self._max_columns:
            raise ValueError(
                f"EncoderRLDiscovery takes at most {self._max_columns} columns, and got "
                f"{values.shape[1]}. Select the columns of interest, or use MLiNGAM."
            )
        return values, constraints

    def _discover(self, task: Task, values: np.ndarray) -> Discovery:
        deadline = Deadline.after(self.max_time, task.seconds_spent)
        sample = task.sample(SAMPLE_ROWS)
        units = torch.tensor(self._encoding.scale, device=task.random.device)
        search = sample.begin(whole=task.data)
        regression = choose_regression(
            search, Regression(self.regression, None, self.criterion, units), deadline
        )
        self.regression_, self.kernel_ = regression.name, regression.kernel
        self.criterion_, is_linear = regression.criterion, regression.name == "linear"
        with tqdm(total=self.max_iter, desc=type(self).__name__, disable=not self.verbose) as bar:
            training = self._training(search, deadline, bar)
            proposer = PolicyProposer(training, search, regression, self.refine)
            rounds = proposer.rounds()
            outcome = structural_em(search, proposer, rounds)
            if is_linear and sample is not task and not deadline.has_passed:
                search, outcome = task.go_on(search, proposer, rounds)
        self.reward_curve_ = np.array(training.rewards)
        # The stable pairs are those of lines, and would lose an edge that is only a curve.
        if self.refine and is_linear and not deadline.has_passed:
            hold_still(search)
        judgement = turn_arrows(search) if self.refine else None
        if self.threshold:
            self._drop_small_edges(search)
        found = Discovery.of(
            search,
            Outcome(len(training.rewards), outcome.converged and not proposer.was_cut),
            judgement,
        )
        self.warped_ = any(isinstance(group.family, Multiplicative) for group in found.model.groups)
        return found

    def _training(self, search: Search, deadline: Deadline, bar: tqdm) -> Training:
        """Build the networks, and pre-train the one that fills the gaps."""
        chain = search.chain
        x = chain.copies.first(SAMPLE_ROWS).with_nan().float()
        environment = Penalty(self.max_iter) if self.acyclicity == "penalty" else Projection()
        bias = (
            environment.first_bias(x.shape[1]) if self.initial_bias is None else self.initial_bias
        )
        agent = Agent(
            x,
            chain.random,
            n_rows=self.token_size,
            n_layers=self.n_layers,
            bias=float(bias),
            batch_size=self.batch_size,
            learning_rate=self.learning_rate,
        )
        if chain.has_gaps:
            pretrain(agent.imnet, x, chain.random, deadline.during(range(self.pretrain_iter)))
        patience = self.n_iter_no_change or math.inf
        return Training(agent, environment, self.max_iter, patience, deadline, bar)

    def _drop_small_edges(self, search: Search) -> None:
        """Keep the edges whose weights reach the threshold, in the user's units."""
        score = search.score()
        model = fit_model(search.plan, score.design)
        weights = edge_weights(model, search.chain.z[:, :WEIGHT_ROWS])
        sizes = np.abs(in_user_units(weights[: len(search.edges)], self._encoding))
        search.adopt(score, sizes * (sizes >= self.threshold))
