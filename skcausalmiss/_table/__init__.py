"""From the user's table to a standardised array of floats, and back."""

from skcausalmiss._table._containers import as_table, column_names, is_numeric_array, split
from skcausalmiss._table._messages import brief, listing, name_columns, set_aside_message
from skcausalmiss._table._names import as_column, column_index
from skcausalmiss._table._scaling import Scaling
from skcausalmiss._table._schema import (
    MAX_CELLS,
    MAX_COLUMNS,
    MIN_ROWS,
    Schema,
    read_table,
    without_empty_rows,
)

__all__ = [
    "MAX_CELLS",
    "MAX_COLUMNS",
    "MIN_ROWS",
    "Scaling",
    "Schema",
    "as_column",
    "as_table",
    "brief",
    "column_index",
    "column_names",
    "is_numeric_array",
    "listing",
    "name_columns",
    "read_table",
    "set_aside_message",
    "split",
    "without_empty_rows",
]
