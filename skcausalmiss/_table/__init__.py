"""From the user's table to a standardised array of floats, and back."""

from skcausalmiss._table._scaling import Scaling
from skcausalmiss._table._schema import MAX_CELLS, MAX_COLUMNS, MIN_ROWS, Schema, read_table

__all__ = ["MAX_CELLS", "MAX_COLUMNS", "MIN_ROWS", "Scaling", "Schema", "read_table"]
