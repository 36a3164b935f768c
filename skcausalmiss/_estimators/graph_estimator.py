"""What every estimator of a graph shares: reading the table, and handing out the graph."""

from abc import ABCMeta, abstractmethod
from collections.abc import Hashable, Iterable, Sequence
from numbers import Integral
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import pandas as pd
import torch
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from skcausalmiss._data import MIN_ROWS, Schema, read_table
from skcausalmiss._estimators.effects import as_pair
from skcausalmiss._estimators.writers import WritersMixin
from skcausalmiss._graph.algorithms import Edges, open_edges_between
from skcausalmiss._graph.constraints import Constraints
from skcausalmiss._graph.knowledge import Knowledge
from skcausalmiss._messages import name_columns
from skcausalmiss._names import column_index
from skcausalmiss._torch import Device, Seed
from skcausalmiss._warn import warn

if TYPE_CHECKING:
    import networkx as nx


class GraphEstimator(WritersMixin, BaseEstimator, metaclass=ABCMeta):
    """An estimator that learns a causal graph among the columns of a table."""

    _parameter_constraints: ClassVar[dict] = {
        "knowledge": [Knowledge, None],
        "missing_values": "no_validation",
        "device": [str, Integral, torch.device],
        "random_state": ["random_state"],
    }

    knowledge: Knowledge | None
    missing_values: Any
    device: Device
    random_state: Seed
    adjacency_matrix_: np.ndarray
    causal_order_: np.ndarray
    _schema: Schema
    _oriented: Edges
    _chances: np.ndarray  # of each arrow, given that its pair is joined
    _set_aside: dict[int, str]  # the columns that took no part in the fit, and why

    def get_edges(self) -> pd.DataFrame:
        """List the edges, causes first.

        Returns
        -------
        DataFrame
            The columns ``cause``, ``effect``, ``weight``, ``oriented`` and
            ``direction_probability``. The last is the chance that the arrow points the right way,
            given that the two are joined, and ``oriented`` says that it is 0.85 or more.
            `FunctionDiscovery` has no probabilities, and takes its function's word.
        """
        check_is_fitted(self)
        order = np.asarray(self.causal_order_)
        causes, effects = order[np.argwhere(self.adjacency_matrix_[np.ix_(order, order)].T).T]
        names = pd.Index(self._schema.names, tupleize_cols=False)
        return pd.DataFrame(
            {
                "cause": names[causes],
                "effect": names[effects],
                "weight": self.adjacency_matrix_[effects, causes],
                "oriented": self._oriented[effects, causes],
                "direction_probability": self._chances[effects, causes],
            }
        )

    def to_networkx(self) -> nx.DiGraph:
        """Return the graph, with the column names as nodes and arrows from cause to effect.

        Returns
        -------
        networkx.DiGraph
            Each edge has the other columns of `get_edges` as attributes.
        """
        import networkx as nx

        edges, graph = self.get_edges(), nx.DiGraph()
        graph.add_nodes_from(self._schema.names)
        for cause, effect, *values in edges.itertuples(index=False):
            graph.add_edge(cause, effect, **dict(zip(edges.columns[2:], values, strict=True)))
        return graph

    def total_effect(
        self, cause: Hashable, effect: Hashable, values: Sequence[Any] | None = None
    ) -> float | pd.Series:
        """Return how much the mean of ``effect`` changes when ``cause`` is set by intervention.

        Through equations that are not linear this is an average over the population. A warning
        names any edges that the answer rests on and that are not ``oriented``.

        Parameters
        ----------
        cause, effect : str or int
            Columns, by name or index.
        values : pair, default=None
            The values of the cause before and after, as the table has them. By default the effect
            is the average derivative or, if the cause was read as binary, the change from its
            lower value to its higher. A nominal cause needs them.

        Returns
        -------
        float or Series
            The effect along all directed paths, in the columns' own units. For a nominal effect it
            is the change in the probability of each label.

        Examples
        --------
        >>> import numpy as np, pandas as pd
        >>> from skcausalmiss import Knowledge, MLiNGAM
        >>> rng = np.random.default_rng(0)
        >>> X = pd.DataFrame({"diet": rng.choice(["meat", "fish", "greens"], 600)})
        >>> X["ldl"] = X["diet"].map({"meat": 130, "fish": 120, "greens": 100}) + rng.random(600)
        >>> model = MLiNGAM(knowledge=Knowledge(roots="diet"), random_state=0).fit(X)
        >>> round(model.total_effect("diet", "ldl", values=("meat", "greens")))
        -30
        """
        check_is_fitted(self)
        j, i = (column_index(column, self._schema.names) for column in (cause, effect))
        values = as_pair(values, self._schema, j)
        ends = self._measured_by(j, i)
        change = self._total_effect(j, i, values)
        if doubts := open_edges_between(self.adjacency_matrix_ != 0, self._oriented, j, ends):
            names = self._schema.names
            pairs = ", ".join(f"{names[a]!r} -- {names[b]!r}" for a, b in doubts)
            warn(
                f"The effect of {names[j]!r} on {names[i]!r} rests on edges whose direction the "
                f"data do not tell: {pairs}. Give their directions in `knowledge`."
            )
        return change

    def _start_fit(self, X: Any, **reading: Any) -> tuple[np.ndarray, Constraints]:
        """Read the table and the knowledge."""
        values, self._schema = read_table(self, X, min_rows=MIN_ROWS, **reading)
        self._constraints = (self.knowledge or Knowledge()).resolve(self._schema.names)
        return values, self._constraints

    def _refuse_set_aside(self, columns: Iterable[int], use: str) -> None:
        """Raise for a column that took no part in the fit."""
        for j in (j for j in columns if j in self._set_aside):
            raise ValueError(
                f"{use} {name_columns([self._schema.names[j]])}, which is set aside: "
                f"{self._set_aside[j]}. Correct the table, or use another column."
            )

    def _measured_by(self, cause: int, effect: int) -> list[int]:
        """Return the fitted columns that give ``effect``, or raise if the effect is unknown."""
        self._refuse_set_aside([cause, effect], "The fit tells no effect to or from")
        return [effect]

    def _total_effect(self, cause: int, effect: int, values: Any) -> float | pd.Series:
        """Return the effect between two of the cause's floats, or else for one unit."""
        distance = 1 if values is None else values[1] - values[0]
        return float(self._total_effects(cause)[effect] * distance)

    def _named_graph(self, missingness: bool) -> nx.DiGraph:
        if missingness:
            raise ValueError(
                f"{type(self).__name__} does not model why values are missing. Use MLiNGAM, or "
                "missingness=False."
            )
        return self.to_networkx()

    @abstractmethod
    def _total_effects(self, cause: int) -> np.ndarray:
        """Return the total effect of one column on each, for one unit. NaN where there is none."""
