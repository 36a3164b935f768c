"""Screen, order and standardise the columns once, and bring results back to the user's units."""

import warnings
from collections.abc import Collection, Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from skcausalmiss._table._canonical import canonical_order, canonical_sign
from skcausalmiss._table._dependence import Relation, find_relations
from skcausalmiss._table._messages import listing, name_columns
from skcausalmiss._table._outliers import OutlierRule
from skcausalmiss._table._profile import Profile
from skcausalmiss._table._screening import screen

# Statistics that join several columns come from at most this many rows.
_SAMPLE_ROWS = 20_000


@dataclass(frozen=True, eq=False)
class Scaling:
    """The map between the user's table and the standardised one that the model sees.

    The standardised table is the same whatever the units, origins, signs and order of the columns.

    Attributes
    ----------
    columns : ndarray of shape (k,)
        The user's indices of the kept columns, in canonical order.
    centre, scale : ndarray of shape (k,)
        `z = (x - centre) / scale` has mean 0, sd 1 and no negative skew, gross outliers aside.
    binary : ndarray of shape (k,)
        Whether a column has exactly two values, gross outliers aside.
    levels : ndarray of shape (2, k)
        The low and the high `z` of each binary column, and 0 for the others.
    n_features : int
        The number of the user's columns.

    Examples
    --------
    >>> values = np.array([[1.0, 10.0], [2.0, 30.0], [np.nan, 10.0], [6.0, 10.0]])
    >>> scaling = Scaling.fit(values, ["dose", "arm"])
    >>> scaling.columns, scaling.centre, scaling.binary
    (array([0, 1]), array([ 3., 15.]), array([False,  True]))
    >>> scaling.fill(values, np.nan_to_num(scaling.standardise(values)))[2]
    array([ 3., 10.])
    """

    columns: np.ndarray
    centre: np.ndarray
    scale: np.ndarray
    binary: np.ndarray
    levels: np.ndarray
    n_features: int
    _profiles: tuple[Profile, ...]
    _moments: tuple["_Moments", ...]
    _relations: tuple[Relation, ...]
    _rule: OutlierRule | None

    @classmethod
    def fit(
        cls, values: np.ndarray, names: Sequence[Hashable], *, keep: Collection[int] = ()
    ) -> Self:
        """Learn the map, warning of the columns that are set aside and of gross outliers.

        Parameters
        ----------
        values : ndarray of shape (n_samples, n_features)
            The table from `read_table`.
        names : sequence
            The columns' names, for the warnings.
        keep : collection of int, default=()
            Columns that are not set aside if there is a choice.
        """
        profiles = tuple(Profile.of(column) for column in values.T)
        sample, n_rows = _sample(values)
        reasons = screen(sample, profiles, n_rows, keep)
        columns = np.array([j for j in range(len(profiles)) if j not in reasons], dtype=int)
        if len(columns) > n_rows:
            raise ValueError(
                f"X has more columns ({len(columns)}) than rows with an observed value ({n_rows}), "
                "too few to find a graph. Select fewer columns, or transpose X if its rows are "
                "the variables."
            )
        relations, rule = [], None
        errors = np.zeros(values.shape, bool, order="F")
        if len(columns):
            w = _in_reaches(sample, columns, profiles)
            order = canonical_order(w, [names[j] for j in columns])
            columns, w = columns[order], w[order]
            relations = _relations(values, w, columns, profiles, keep)
            independent = ~np.isin(columns, [relation.target for relation in relations])
            columns, rule = columns[independent], OutlierRule.fit(w[independent])
            rows = _rows_with_suspects(values, profiles)
            errors[np.ix_(rows, columns)] = rule.flag(
                _in_reaches(values[rows], columns, profiles)
            ).T
        _warn(names, reasons, relations, errors)
        moments = tuple(map(_Moments.of, values.T, errors.T))
        centre = np.array([moments[j].centre for j in columns])
        scale = np.array([moments[j].scale for j in columns])
        binary = np.array([moments[j].pair is not None for j in columns], dtype=bool)
        pairs = np.reshape([moments[j].pair or (moments[j].centre,) * 2 for j in columns], (-1, 2))
        levels = np.sort((pairs.T - centre) / scale, axis=0)
        public = columns, centre, scale, binary, levels, len(profiles)
        return cls(*public, profiles, moments, tuple(relations), rule)

    def standardise(self, values: np.ndarray) -> np.ndarray:
        """Return the kept columns as a fresh `z` of shape (n, k), with NaN for a gap."""
        z = values.take(self.columns, axis=1)
        z -= self.centre
        z /= self.scale
        return z

    def outliers(self, z: np.ndarray) -> np.ndarray:
        """Mark the cells of `z` that are gross recording errors. Rows are judged one by one."""
        errors = np.zeros(z.shape, bool)
        if self._rule is not None:
            profiles = [
                replace(profile, median=(profile.median - c) / s, reach=profile.reach / s)
                for profile, c, s in zip(
                    (self._profiles[j] for j in self.columns), self.centre, self.scale, strict=True
                )
            ]
            rows = _rows_with_suspects(z, profiles)
            errors[rows] = self._rule.flag(_in_reaches(z[rows], range(z.shape[1]), profiles)).T
        return errors

    def fill(self, values: np.ndarray, z_filled: np.ndarray) -> np.ndarray:
        """Return a copy of `values` with no gap, in the user's units.

        Kept columns take their gaps from `z_filled`, dependent ones from their relation, and the
        rest their mean. A column with two values gets the nearer of them.
        """
        filled = values.copy()
        gaps = np.isnan(values)
        for j in np.flatnonzero(gaps.any(axis=0)):
            rows, moments = np.flatnonzero(gaps[:, j]), self._moments[j]
            position = np.flatnonzero(self.columns == j)
            z = z_filled[rows, position[0]] if len(position) else np.zeros(len(rows))
            filled[rows, j] = moments.snap(moments.centre + moments.scale * z)
        for relation in reversed(self._relations):
            j, profile = relation.target, self._profiles[relation.target]
            sources = _in_reaches(filled[gaps[:, j]], relation.sources, self._profiles)
            w = relation.intercept + relation.weights @ sources
            filled[gaps[:, j], j] = self._moments[j].snap(profile.median + profile.reach * w)
        return filled


@dataclass(frozen=True)
class _Moments:
    """A column's mean and signed sd, and its two values if it is binary."""

    centre: float
    scale: float = 1.0
    pair: tuple[float, float] | None = None

    @classmethod
    def of(cls, column: np.ndarray, errors: np.ndarray) -> Self:
        x = column.copy()
        x = x[~(np.isnan(x) | errors)]
        if not len(x):
            return cls(0.0)
        low, high = x.min(), x.max()
        if low == high:
            return cls(low)
        pair = (low, high) if ((x == low) | (x == high)).all() else None
        # On [0, 1], neither a huge mean nor a huge or tiny unit costs precision.
        unit = (x - low) / (high - low)
        mean = unit.mean()
        unit -= mean
        sd = np.sqrt(unit @ unit / len(x))
        return cls(low + mean * (high - low), canonical_sign(unit / sd) * sd * (high - low), pair)

    def snap(self, x: np.ndarray) -> np.ndarray:
        if self.pair is None:
            return x
        low, high = self.pair
        return np.where(x - low > high - x, high, low)


def _sample(values: np.ndarray) -> tuple[np.ndarray, int]:
    """Return a fixed sample of the rows that are not empty, and how many such rows there are."""
    rows = np.flatnonzero(~np.isnan(values).all(axis=1))
    n_rows = len(rows)
    if n_rows > _SAMPLE_ROWS:
        rows = np.sort(np.random.default_rng(0).choice(rows, _SAMPLE_ROWS, replace=False))
    return values[rows], n_rows


def _in_reaches(
    values: np.ndarray, columns: Iterable[int], profiles: Sequence[Profile]
) -> np.ndarray:
    """Return one row for each of `columns`, in which suspect cells lie beyond ±1."""
    return np.array([profiles[j].in_reaches(values[:, j]) for j in columns])


def _rows_with_suspects(values: np.ndarray, profiles: Sequence[Profile]) -> np.ndarray:
    median, reach = np.transpose([(profile.median, abs(profile.reach)) for profile in profiles])
    return np.flatnonzero(((values < median - reach) | (values > median + reach)).any(axis=1))


def _relations(
    values: np.ndarray,
    w: np.ndarray,
    columns: np.ndarray,
    profiles: Sequence[Profile],
    keep: Collection[int],
) -> list[Relation]:
    """Find the exact relations among `columns`, and state them in the user's indices."""
    found = find_relations(
        w,
        all_rows=lambda group: _in_reaches(values, columns[group], profiles),
        keep=[position for position, j in enumerate(columns) if j in keep],
    )
    return [replace(r, target=int(columns[r.target]), sources=columns[r.sources]) for r in found]


def _warn(
    names: Sequence[Hashable],
    reasons: dict[int, str],
    relations: Sequence[Relation],
    errors: np.ndarray,
) -> None:
    by_reason: dict[str, list[int]] = {}
    for j, reason in reasons.items():
        by_reason.setdefault(reason, []).append(j)
    if relations:
        details = "; ".join(
            f"{listing([names[r.target]])} from {listing(names[j] for j in sorted(r.sources))}"
            for r in relations
        )
        reason = f"the values duplicate or follow exactly from other columns ({details})"
        by_reason[reason] = [relation.target for relation in relations]
    messages = [
        f"Set aside {name_columns(names[j] for j in columns)}, with no edges: {reason}."
        for reason, columns in by_reason.items()
    ]
    if errors.any():
        where = name_columns(names[j] for j in np.flatnonzero(errors.any(axis=0)))
        messages.append(
            f"Found {np.count_nonzero(errors)} gross outlier(s) in {where}, which the fit treats "
            "as unknown values. If they are a code for a gap, pass it in missing_values. If they "
            "are genuine, consider a logarithm."
        )
    for message in messages:
        warnings.warn(message, UserWarning, stacklevel=3)
