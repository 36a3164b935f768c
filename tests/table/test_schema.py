import datetime
import pickle
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import BaseEstimator

from skcausalmiss._table import MAX_CELLS, MAX_COLUMNS, read_table

nan = np.nan


def read(X, missing_values=nan):
    return read_table(BaseEstimator(), X, missing_values=missing_values, min_rows=1)


def graded(cells):
    return pd.Categorical(cells, ["low", "mid", "high"], ordered=True)


NUMBERS = [
    pd.Series([1, None, 3], dtype=dtype)
    for dtype in ["float32", "Int64", "UInt8", "Float32", "int64[pyarrow]", "double[pyarrow]"]
] + [
    pd.Series([1, pd.NA, 3.0], dtype=object),
    pd.Series([Decimal(1), None, Decimal(3)]),
    pd.Series([" 1", "  ", "3e0 "]),
    pd.Series([1, "", "3"]),
    pd.Series(["1", "NaN", "3"], dtype="string[pyarrow]"),
    pd.Series(pd.arrays.SparseArray([1, nan, 3])),
    pl.Series([1, None, 3]),
    pl.Series([1.0, nan, 3.0], dtype=pl.Float32),
    pl.Series([Decimal(1), None, Decimal(3)]),
    pl.Series(["1", None, " 3"]),
]
LABELS = [
    pd.Series([True, None, False], dtype=dtype) for dtype in [object, "boolean", "bool[pyarrow]"]
] + [
    *(
        pd.Series(["yes", None, "no"], dtype=dtype)
        for dtype in [object, "string", "category", pd.ArrowDtype(pa.string())]
    ),
    pd.Series(pd.arrays.ArrowExtensionArray(pa.array(["a", None, "b"]).dictionary_encode()[::-1])),
    pd.Series(["yes ", " ", " no"]),
    pd.Series(graded(["mid", None, "low"])),
    pd.Series(pd.cut([7, nan, 2], [0, 5, 10, 15])),
    pl.Series([True, None, False]),
    pl.Series(["yes", None, "no"]),
    pl.Series(["yes", None, "no"], dtype=pl.Categorical),
    pl.Series(["mid", None, "low"], dtype=pl.Enum(["low", "mid", "high"])),
]


def describe(series):
    return f"{type(series).__module__[:6]}-{series.dtype}"


@pytest.mark.parametrize("series", NUMBERS, ids=describe)
def test_numbers_read_alike_in_any_dtype(series):
    values, schema = read(series.to_frame())
    assert_array_equal(values, [[1], [nan], [3]], strict=True)
    assert_array_equal(schema.restore(np.nan_to_num(values), series.to_frame()), [[1], [0], [3]])


@pytest.mark.parametrize("series", LABELS, ids=describe)
def test_labels_come_back_in_their_dtype(series):
    frame = series.to_frame()
    values, schema = read(frame)
    assert_array_equal(values, [[1], [nan], [0]])
    restored = pickle.loads(pickle.dumps(schema)).restore(np.array([[1], [0.8], [0]]), frame)
    first, filled, last = restored.to_numpy()[:, 0]
    assert (first, last) == (series[0], series[2])
    assert filled == (first.strip() if isinstance(first, str) else first)
    assert list(restored.dtypes) == list(frame.dtypes)
    assert_array_equal(read(frame)[0], values)


@pytest.mark.parametrize(
    "X",
    [
        [[1, None], [3, 4]],
        [["1", ""], ["3", "4"]],
        np.array([["1", ""], ["3", "4"]]),
        np.array([[1, pd.NA], [3, 4]]),
        np.ma.masked_equal([[1, 2], [3, 4]], 2),
        np.ma.masked_equal(np.array([[1, "?"], [3, 4]], dtype=object), "?"),
        np.ma.masked_invalid([[1, np.inf], [3, 4]]),
        np.broadcast_to([[1, nan], [3, 4]], (2, 2)),
        np.array([[4, 3], [nan, 1]])[::-1, ::-1],
        pa.table({"a": [1, 3], "b": [None, 4]}),
    ],
)
def test_any_container_gives_a_fresh_array(X):
    values = read(X)[0]
    assert type(values) is np.ndarray
    assert_array_equal(values, [[1, nan], [3, 4]], strict=True)
    values[:] = 0
    assert_array_equal(read(X)[0], [[1, nan], [3, 4]])


@pytest.mark.parametrize(
    ("missing_values", "expected"),
    [
        (-999, [[nan, 9], [9, nan]]),
        ([-999, "9"], [[nan, nan], [nan, nan]]),
        ({"a": -999, 1: [9]}, [[nan, nan], [9, -999]]),
        (None, [[-999, 9], [9, -999]]),
    ],
)
@pytest.mark.parametrize("dtype", [int, float, str, object])
def test_codes_for_gaps(missing_values, expected, dtype):
    X = pd.DataFrame({"a": [-999, 9, 1], "b": [9, -999, 1]}).astype(dtype)
    before = X.copy()
    assert_array_equal(read(X, missing_values)[0][:2], expected)
    pd.testing.assert_frame_equal(X, before)


def test_a_code_matches_at_the_precision_of_its_column():
    X = np.array([[-99.9], [1]], dtype=np.float32)
    assert_array_equal(read(X, -99.9)[0], [[nan], [1]])
    assert_array_equal(read(pd.DataFrame(X), -99.9)[0], [[nan], [1]])


def test_a_code_is_no_label_and_false_is_no_code():
    X = pd.DataFrame({"a": ["y", "?", "n"], "b": [True, False, True], "c": [0, 1, 2]})
    assert_array_equal(read(X, ["?", 0])[0], [[1, 1, nan], [nan, 0, 1], [0, 1, 2]])


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["tired", "felt fine", "no pain"], "3 labels with no order in column 'x'.*free text"),
        (pd.Categorical([1, 2, 3]), "no order in column 'x'.*get_dummies"),
        (pd.date_range("2020", periods=3), "dates or times in column 'x'"),
        (pd.date_range("2020", periods=3, tz="UTC"), "dates or times in column 'x'"),
        (pd.period_range("2020", periods=3, freq="M"), "dates or times in column 'x'"),
        (pd.to_timedelta([1, 2, 3], "D"), "dates or times in column 'x'"),
        ([datetime.date(2020, 1, 1), None, None], "dates or times in column 'x'"),
        (["1.5", "?", "2"], r"column 'x'.*missing_values=\['\?'\]"),
        ([1, "n/a", 1], r"column 'x'.*missing_values=\['n/a'\]"),
        (["yes", "no", "unknown"], r"column 'x'.*missing_values=\['unknown'\]"),
        (["1,5", "2,25", "3"], "comma in column 'x'.*decimal=','"),
        ([1, np.inf, 2], "infinity in column 'x'"),
        (["1", "-inf", "2"], "infinity in column 'x'"),
        ([1j, 2, 3], "Complex data not supported.*column 'x'"),
    ],
)
def test_bad_columns_are_named_with_a_remedy(cells, message):
    with pytest.raises(ValueError, match=message):
        read(pd.DataFrame({"fine": [1, 2, 3], "x": cells}))


@pytest.mark.parametrize(
    ("X", "error", "message"),
    [
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), ValueError, "duplicate names: column 'a'"),
        (pl.DataFrame({"x": [datetime.date(2020, 1, 1)]}), ValueError, "dates or times"),
        (pl.DataFrame({"x": [[1, 2], [3, 4]]}), TypeError, "list in column 'x'"),
        (pl.LazyFrame({"x": [1]}), TypeError, "collect"),
        ([[1, 2], [3]], ValueError, "rows of equal length"),
        ("table.csv", ValueError, "read_csv"),
        (np.full((9, 2), nan), ValueError, "Too few rows: X has 0 sample"),
        (np.broadcast_to(0.0, (2, MAX_COLUMNS + 1)), ValueError, "limit is 500"),
        (np.broadcast_to(0.0, (MAX_CELLS, 400)), ValueError, "at most 250,000 rows"),
    ],
)
def test_bad_tables_are_refused(X, error, message):
    with pytest.raises(error, match=message):
        read(X)


def test_a_misspelt_column_gets_a_suggestion():
    with pytest.raises(ValueError, match="Did you mean 'glucose'"):
        read(pd.DataFrame({"glucose": [1]}), {"glucos": 0})


def test_an_integer_is_a_label_where_the_labels_are_integers():
    X = pd.DataFrame([[9, 9, 0]], columns=[1, 2, 3])
    assert_array_equal(read(X, {1: 9})[0], [[nan, 9, 0]])
    with pytest.raises(ValueError, match=r"missing_values.*no column 0"):
        read(X, {0: 9})


def test_new_rows_are_read_as_at_fit():
    estimator = BaseEstimator()
    X = pd.DataFrame({"sex": ["f", "m"], "age": [30, 40]})
    schema = read_table(estimator, X, missing_values=-1, min_rows=2)[1]
    new = pd.DataFrame({"sex": ["m", "m"], "age": [-1, 50]})
    assert_array_equal(schema.read(estimator, new), [[1, nan], [1, 50]])
    with pytest.raises(ValueError, match="'x' in column 'sex', which had the labels 'f', 'm'"):
        schema.read(estimator, new.assign(sex="x"))
    with pytest.raises(ValueError, match="feature names should match"):
        schema.read(estimator, new[["age", "sex"]])


def test_a_fold_may_lack_a_label_or_a_whole_column():
    estimator = BaseEstimator()
    X = pd.DataFrame({"one": ["no", "no", "yes", None], "none": [None, None, "a", None], "x": 1})
    schema = read_table(estimator, X[:2], min_rows=2)[1]
    restored = schema.restore(np.nan_to_num(schema.read(estimator, X)), X)
    assert restored["one"].tolist() == ["no", "no", "yes", "no"]
    assert restored["none"].tolist() == ["a"] * 4


def test_restore_keeps_the_index_and_finds_the_nearest_label():
    X = pd.DataFrame(
        {"pain": graded(["low", None, None]), "n": [1, 2, 2**60 + 1], "w": [1.5, -9, 2]},
        index=[7, 7, 3],
    )
    restored = read(X, -9)[1].restore(np.array([[0, 1, 1.5], [1.4, 2, 0.25], [9, 2**60, 2]]), X)
    expected = X.assign(pain=graded(["low", "mid", "high"]), w=[1.5, 0.25, 2])
    pd.testing.assert_frame_equal(restored, expected)


@pytest.mark.parametrize("library", [pd, pl])
def test_a_row_with_only_a_gap_still_gets_a_label(library):
    schema = read(library.DataFrame({"sex": ["f", "m"]}))[1]
    for gap in (None, nan):
        restored = schema.restore(np.ones((1, 1)), library.DataFrame({"sex": [gap]}))
        assert list(restored["sex"]) == ["m"]


def test_numbers_with_units_are_not_taken_for_free_text():
    with pytest.raises(ValueError, match="numbers with units or symbols in column 'x'"):
        read(pd.DataFrame({"x": [f"{dose}.5 mg" for dose in range(9)]}))
