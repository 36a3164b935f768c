"""The map between the user's floats and the table that the engine sees."""

from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from skcausalmiss._data.coding import Coding
from skcausalmiss._data.data import Data, Variable
from skcausalmiss._data.description import Declaration
from skcausalmiss._data.draft import Choose, Draft
from skcausalmiss._data.options import by_position, declared_kinds
from skcausalmiss._data.relations import TOLERANCE, Recoding, Relation, deduce, reconcile
from skcausalmiss._data.scales import Scale
from skcausalmiss._data.schema import Schema
from skcausalmiss._data.screening import DECLARED
from skcausalmiss._data.tensors import as_data
from skcausalmiss._graph.constraints import Constraints
from skcausalmiss._indices import marked
from skcausalmiss._messages import listing, name_columns, set_aside_message
from skcausalmiss._warn import warn


@dataclass(frozen=True, eq=False)
class Encoding:
    """Which columns are fitted, as what kinds and on what scales.

    The engine's values are the same whatever the units, origins, signs and order of the columns,
    and whatever their labels are called.

    Attributes
    ----------
    columns : ndarray of shape (k,)
        The user's indices of the fitted columns, in canonical order.
    set_aside : dict
        The user's index of each other column, with the reason.
    relations : tuple of Relation
        How each redundant column follows from others, in the user's indices and units, and in an
        order in which they can be evaluated.
    outliers : ndarray of shape (m, 2)
        The row and the user's column of each gross outlier among the training values.

    Examples
    --------
    >>> from sklearn.base import BaseEstimator
    >>> from skcausalmiss._data import read_table
    >>> rows = [[1.0, "a"], [2.0, "b"], [None, "a"], [6.0, "a"]]
    >>> values, schema = read_table(BaseEstimator(), rows, min_rows=2)
    >>> encoding, data = Encoding.fit(values, schema)
    >>> encoding.kinds
    ('continuous', 'binary')
    >>> encoding.fill(values, data.values.numpy())[2]
    array([3., 0.])
    """

    columns: np.ndarray
    set_aside: dict[int, str]
    relations: tuple[Relation, ...]
    outliers: np.ndarray
    _scales: tuple[Scale, ...]
    _codings: tuple[Coding, ...]
    _identities: tuple[Relation, ...]

    @classmethod
    def fit(
        cls,
        values: np.ndarray,
        schema: Schema,
        *,
        column_kinds: Mapping | None = None,
        bounds: Mapping | None = None,
        keep: Collection[int] = (),
        outliers: bool = True,
        choose: Choose | None = None,
    ) -> tuple[Self, Data]:
        """Learn the map, warning of the columns that are set aside and of gross outliers.

        Parameters
        ----------
        values : ndarray of shape (n_samples, n_features)
            The table from `read_table`, without its empty rows.
        schema : Schema
            From `read_table` too.
        column_kinds, bounds : dict, default=None
            The user's kinds, and `(low, high)` for the fills, by name or position.
        keep : collection of int, default=()
            Columns that are not set aside if there is a choice.
        outliers : bool, default=True
            Whether gross errors in continuous columns count as unknown.
        choose : callable, default=None
            Gives the cost, as -2 log likelihood and a penalty, of the best graph of each of some
            tables. It decides which column of an exact relation is left out.

        Returns
        -------
        encoding : Encoding
            The map.
        data : Data
            The training table.
        """
        names, kinds = schema.names, declared_kinds(column_kinds, schema.names)
        declared = [Declaration(n, schema.codings[j], kinds.get(j)) for j, n in enumerate(names)]
        for j, given in by_position("bounds", bounds, names):
            declared[j] = declared[j].with_bounds(given)
        draft = Draft(values, declared, keep)
        if draft.columns:
            draft.order_columns()
            draft.leave_out_redundant(choose)
            if outliers:
                draft.mask_outliers()
        for message in _warnings(names, draft.reasons, draft.relations, draft.outliers):
            warn(message)
        reasons = draft.reasons | {
            r.target: f"the values follow exactly from {_sources(r, names)}"
            for r in draft.relations
        }
        columns, relations = np.array(draft.columns, int), tuple(draft.relations)
        private = tuple(draft.scales), schema.codings, tuple(draft.identities)
        return cls(columns, reasons, relations, draft.outliers, *private), draft.data()

    @property
    def n_features(self) -> int:
        """The number of the user's columns."""
        return len(self._scales)

    @property
    def variables(self) -> tuple[Variable, ...]:
        """What each fitted column can hold."""
        return tuple(self._scales[j].variable for j in self.columns)

    @property
    def centre(self) -> np.ndarray:
        """Each fitted column's mean, or 0 if it is nominal."""
        return np.array([self._scales[j].centre for j in self.columns], dtype=float)

    @property
    def scale(self) -> np.ndarray:
        """Each fitted column's sd, negative if it is turned round, or 1 if it is nominal."""
        return np.array([self._scales[j].scale for j in self.columns], dtype=float)

    @property
    def kinds(self) -> tuple[str, ...]:
        """The kind of each of the user's columns."""
        scales = enumerate(self._scales)
        return tuple("ignored" if j in self.set_aside else s.variable.kind for j, s in scales)

    @property
    def declarable_kinds(self) -> dict[int, str]:
        """The kinds that another fit may be told, by the user's index.

        A declared count runs upwards, so one that runs down has to be recognised again.
        """
        kinds = enumerate(self.kinds)
        return {j: kind for j, kind in kinds if kind != "count" or self._scales[j].scale > 0}

    def constraints(self, given: Constraints) -> Constraints:
        """Return what the fitted columns must obey, in their order and their directions."""
        return given.take(self.columns).mirrored(self.scale < 0)

    def level_names(self, k: int) -> tuple:
        """Return what the user calls each level of fitted column `k`. A pool is a tuple."""
        j = self.columns[k]
        names = [tuple(map(self._codings[j].name_of, level)) for level in self._scales[j].levels]
        return tuple(level[0] if len(level) == 1 else level for level in names)

    def standardised(self, j: int, number: float) -> float:
        """Return the engine's value for a float of the user's column `j`."""
        return float(self._scales[j].standardise(np.array([number], float))[0])

    def data(self, values: np.ndarray) -> Data:
        """Return later rows for the engine. None of their cells counts as an outlier."""
        deduced = deduce(values, self._identities, self._scales)
        return as_data(values, self.columns.tolist(), self._scales, deduced)

    def log_jacobian(self, values: np.ndarray) -> np.ndarray:
        """Return what turns the engine's log likelihood of each row into that of `values`."""
        total, deduced = np.zeros(len(values)), deduce(values, self._identities, self._scales)
        for j in self.columns.tolist():
            total += self._scales[j].log_jacobian(deduced.get(j, values[:, j]))
        return total

    def fill(
        self, values: np.ndarray, z: np.ndarray, rng: np.random.Generator | None = None
    ) -> np.ndarray:
        """Return a copy of `values` with no gap, in the user's units.

        Exact relations fill what they can, and `z` the other gaps of the fitted columns. Without
        `rng` it holds means. With it `z` holds draws, and they become values that are possible.
        A redundant column then follows its relation, and any other gets its mean or its mode.
        """
        filled, scales = values.copy(), self._scales
        for j, x in deduce(values, self._identities, scales).items():
            filled[:, j] = x
        is_open = np.isnan(filled)
        position = {j: k for k, j in enumerate(self.columns.tolist())}
        for j in marked(is_open.any(axis=0)):
            rows = marked(is_open[:, j])
            guesses = z[rows, position[j]] if j in position else np.zeros(len(rows))
            filled[rows, j] = scales[j].in_user_units(guesses, rng)
        self._keep_relations(filled, is_open, rng)
        return filled

    def _keep_relations(
        self, filled: np.ndarray, is_open: np.ndarray, rng: np.random.Generator | None
    ) -> None:
        """Change the open cells in place, so that the relations hold as far as is possible."""
        linear = [relation for relation in self.relations if not isinstance(relation, Recoding)]
        for relation in linear:
            reconcile(filled, is_open, relation, self._scales)
        for j in sorted({j for relation in linear for j in relation.sources}):
            rows = is_open[:, j]
            filled[rows, j] = self._scales[j].settle(filled[rows, j], rng)
        for relation in self.relations:
            j, rows = relation.target, marked(is_open[:, relation.target])
            x = relation.evaluate(filled[np.ix_(rows, relation.sources)])
            x = np.where(np.isnan(x), filled[rows, j], self._scales[j].deduced(x, TOLERANCE))
            filled[rows, j] = self._scales[j].settle(x, rng)


def _sources(relation: Relation, names: Sequence[Hashable]) -> str:
    return listing(names[j] for j in sorted(relation.sources))


def _warnings(
    names: Sequence[Hashable],
    reasons: Mapping[int, str],
    relations: Sequence[Relation],
    errors: np.ndarray,
) -> Iterator[str]:
    by_reason: dict[str, list[int]] = {}
    for j, reason in reasons.items():
        if reason != DECLARED:
            by_reason.setdefault(reason, []).append(j)
    if relations:
        details = "; ".join(
            f"{listing([names[r.target]])} from {_sources(r, names)}" for r in relations
        )
        reason = f"the values duplicate or follow exactly from other columns ({details})"
        by_reason[reason] = [relation.target for relation in relations]
    for reason, columns in by_reason.items():
        yield set_aside_message((names[j] for j in columns), reason)
    if len(errors):
        where = name_columns(names[j] for j in np.unique(errors[:, 1]))
        yield (
            f"Found {len(errors)} gross outlier(s) in {where}, which the fit treats as unknown "
            "values. If they are a code for a gap, pass it in missing_values. If they are "
            "genuine, pass mask_outliers=False."
        )
