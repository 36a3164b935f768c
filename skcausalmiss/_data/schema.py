"""Read a whole table as floats, and give results back in the form in which it came."""

from collections.abc import Collection, Hashable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import validate_data

from skcausalmiss._data.coding import Coding
from skcausalmiss._data.containers import (
    Column,
    as_table,
    column_names,
    convert,
    is_numeric_array,
    replace_columns,
    split,
)
from skcausalmiss._data.nines import codes_in_nines, is_in_nines
from skcausalmiss._data.options import declared_codes, declared_kinds
from skcausalmiss._data.recognition import recognise
from skcausalmiss._indices import marked
from skcausalmiss._messages import listing, name_columns
from skcausalmiss._torch import Random
from skcausalmiss._warn import warn

MIN_ROWS = 10
MAX_COLUMNS = 500
MAX_CELLS = 100_000_000
FITTED_CELLS = 25_000_000  # bounds the memory of a fit, which holds each cell several times


@dataclass(frozen=True)
class Schema:
    """What `fit` learnt about the form of a table, so that later tables are read alike.

    Attributes
    ----------
    names : list
        The frame's column labels, or the indices of an array's columns.
    codings : tuple of Coding
        How each column's cells become floats.
    plain : bool
        Whether every cell has to be a number, or a label with a place in an order.
    """

    names: list[Hashable]
    codings: tuple[Coding, ...]
    plain: bool = False

    def read(self, estimator: BaseEstimator, X: Any) -> np.ndarray:
        """Return new rows as a fresh float64 array, with NaN for a gap."""
        table = _validate(estimator, X, reset=False)
        self._check_names(table)
        return self._encode(table)

    def restore(
        self, filled: np.ndarray, X: Any, *, keep_frame: bool = False, output: str = "default"
    ) -> Any:
        """Return `X` with its gaps taken from `filled`, which is `read(X)` without NaN.

        A table that floats hold exactly comes back as `filled` itself. Any other comes back in
        the container of `X`, where only columns of numbers that had gaps or were text change
        dtype. With `keep_frame`, so does any frame. `output` is the library that `set_output`
        will ask for.
        """
        table = as_table(X)
        if is_numeric_array(table) and all(coding.is_number for coding in self.codings):
            return filled
        columns = list(split(table))
        pairs = [(self._coding(j, column), column) for j, column in enumerate(columns)]
        keep = keep_frame and not isinstance(table, np.ndarray)
        if not keep and all(coding.fits_floats(column) for coding, column in pairs):
            return filled
        changed = {
            j: cells
            for j, (coding, column) in enumerate(pairs)
            if (cells := coding.restore(column, filled[:, j])) is not None
        }
        return convert(replace_columns(table, changed), output)

    def number_of(self, j: int, value: Any) -> float:
        """Return the float that column `j` holds for a user's label, date or number."""
        return self.codings[j].number_of(self.names[j], value)

    def _coding(self, j: int, column: Column) -> Coding:
        """Take from new rows what a blank column could not show, as in a fold."""
        coding = self.codings[j]
        return recognise(column, coding.codes, "ignored") if coding.is_blank else coding

    def _check_names(self, table: Any) -> None:
        """Refuse other labels where scikit-learn does not, because they are not all text."""
        names, positions = column_names(table), list(range(len(self.names)))
        if isinstance(table, np.ndarray) or names == self.names:
            return
        if set(names) == set(self.names) or positions not in (names, self.names):
            raise ValueError(
                f"X has the columns {listing(names)}, but fit saw {listing(self.names)}. "
                "Pass the same columns in the same order."
            )

    def _encode(self, table: Any) -> np.ndarray:
        if is_numeric_array(table) and all(coding.is_number for coding in self.codings):
            values = np.array(table, dtype=np.float64, order="C")
            if np.ma.is_masked(table):
                values[table.mask] = np.nan
            for j, coding in enumerate(self.codings):
                if coding.codes:
                    values[coding.is_code(np.asarray(table[:, j])), j] = np.nan
        else:
            values = np.empty(table.shape)
            for j, column in enumerate(split(table)):
                values[:, j] = self._coding(j, column).encode(column)
                if self.plain:
                    _check_plain(column, self.codings[j], values[:, j])
        _check_finite(values, self.names)
        return values


def read_table(
    estimator: BaseEstimator,
    X: Any,
    *,
    missing_values: Any = np.nan,
    column_kinds: Mapping | None = None,
    min_rows: int,
    plain: bool = False,
) -> tuple[np.ndarray, Schema]:
    """Read the table given to `fit`, and set the estimator's count and names of features.

    Parameters
    ----------
    estimator : estimator
        Gets `n_features_in_` and, for a frame with text names, `feature_names_in_`.
    X : array-like or DataFrame of shape (n_samples, n_features)
        Numbers, labels, times or text. It is not changed.
    missing_values : scalar, list or dict, default=np.nan
        Codes for a gap, for all columns or by column name or index. NaN, None, `pd.NA`,
        masked cells and blank text are always gaps.
    column_kinds : dict, default=None
        The kinds of some columns. Nothing is guessed about their spellings or their codes.
    min_rows : int
        The fewest rows accepted, not counting those with nothing observed.
    plain : bool, default=False
        Refuse labels with no order and free text, and guess no code.

    Returns
    -------
    values : ndarray of shape (n_samples, n_features)
        A fresh float64 array with NaN for a gap. Labels are numbered from 0: categories in
        their order, text alphabetically. Times are in days, and free text is 0.
    schema : Schema
        Reads later tables in the same way.

    Examples
    --------
    >>> rows = [[1.5, "Yes"], [-999, "no"], ["2", " "]]
    >>> values, schema = read_table(BaseEstimator(), rows, missing_values=-999, min_rows=2)
    >>> values
    array([[1.5, 1. ],
           [nan, 0. ],
           [2. , nan]])
    """
    table = _validate(estimator, X, reset=True)
    names = column_names(table)
    codes, named = declared_codes(missing_values, names)
    kinds = declared_kinds(column_kinds, names)
    if is_numeric_array(table):
        codings = tuple(map(Coding, codes))
    else:
        columns = enumerate(split(table))
        codings = tuple(recognise(c, codes[j], kinds.get(j), plain) for j, c in columns)
    schema = Schema(names, codings, plain)
    values = schema._encode(table)
    if not plain:
        schema = _blank_out_nines(values, schema, spared=named | kinds.keys())
    n_rows = len(values) - np.count_nonzero(np.isnan(values).all(axis=1))
    if n_rows < min_rows:
        raise ValueError(
            f"Too few rows: X has {n_rows} sample(s) with an observed value, while a minimum of "
            f"{min_rows} is required by {type(estimator).__name__}."
        )
    return values, schema


def without_empty_rows(values: np.ndarray) -> np.ndarray:
    """Return the rows that have an observed cell. If that is all of them, nothing is copied."""
    empty = np.isnan(values).all(axis=1)
    return values[~empty] if empty.any() else values


def rows_to_fit(values: np.ndarray, random: Random) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows that have an observed cell, or a sample of very many, and their positions."""
    rows, most = marked(~np.isnan(values).all(axis=1)), FITTED_CELLS // values.shape[1]
    if len(rows) > most:
        rows = np.sort(random.numpy.choice(rows, most, replace=False))
    return values[rows] if len(rows) < len(values) else values, rows


def _blank_out_nines(values: np.ndarray, schema: Schema, spared: Collection[int]) -> Schema:
    """Turn undeclared codes into NaN in place, and return a schema that knows them."""
    codings = list(schema.codings)
    for j, ends in enumerate(zip(np.fmin.reduce(values), np.fmax.reduce(values), strict=True)):
        if j in spared or not codings[j].is_number or not any(map(is_in_nines, ends)):
            continue
        if codes := codes_in_nines(values[:, j]):
            is_code = np.isin(values[:, j].round(3), codes)
            as_stored = np.union1d(codes, values[is_code, j]).tolist()  # with float32's error too
            codings[j] = replace(codings[j], codes=(*codings[j].codes, *as_stored))
            values[is_code, j] = np.nan
            warn(
                f"Read {', '.join(f'{code:.15g}' for code in codes)} in "
                f"{name_columns([schema.names[j]])} as a code for a gap. Say so in missing_values "
                f"or, if it is a real value, pass missing_values={{{schema.names[j]!r}: []}}."
            )
    return replace(schema, codings=tuple(codings))


def _validate(estimator: BaseEstimator, X: Any, *, reset: bool) -> Any:
    """Check the shape and the names, before any cell is copied."""
    table = as_table(X)
    n, d = table.shape
    if n == 0 or d == 0:
        lacking = "feature" if d == 0 else "sample"
        raise ValueError(
            f"X has 0 {lacking}(s) (shape={(n, d)}) while a minimum of 1 is required. It is empty."
        )
    if d > MAX_COLUMNS:
        raise ValueError(
            f"X has {d:,} columns, and the limit is {MAX_COLUMNS}. Select the columns of interest, "
            "or transpose X if its rows are the variables."
        )
    if n * d > MAX_CELLS:
        raise ValueError(
            f"X has {n:,} x {d} cells, and the limit is {MAX_CELLS:,}. Pass at most "
            f"{MAX_CELLS // d:,} rows at a time: a random sample is enough to fit."
        )
    return validate_data(estimator, table, reset=reset, skip_check_array=True)


def _check_plain(column: Column, coding: Coding, numbers: np.ndarray) -> None:
    where = name_columns([column.name])
    if coding.is_text:
        raise ValueError(f"Found names or free text in {where}. Drop the column.")
    if coding.labels is None:
        return
    if coding.is_unordered:
        raise ValueError(
            f"Found {len(coding.labels)} labels with no order in {where}: "
            f"{listing(coding.labels)}. If they have an order, give it with pandas.Categorical("
            "..., categories=[...], ordered=True) or polars.Enum. Otherwise make yes/no columns "
            "with pandas.get_dummies(..., drop_first=True), or use MLiNGAM."
        )
    if unseen := dict.fromkeys(column.cells[numbers == len(coding.labels)]):
        raise ValueError(
            f"Found {listing(unseen)} in {where}, which had the labels {listing(coding.labels)} "
            "at fit. Use those, or NaN for a gap."
        )


def _check_finite(values: np.ndarray, names: list[Hashable]) -> None:
    infinite = np.isinf(values)
    if infinite.any():
        where = name_columns(names[j] for j in marked(infinite.any(axis=0)))
        raise ValueError(
            f"X contains infinity in {where}. Correct those cells, or read them as gaps with "
            "missing_values=[np.inf, -np.inf]."
        )
