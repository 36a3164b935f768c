"""From the user's table to a standardised array of floats, and back."""

from skcausalmiss._table._scaling import Scaling
from skcausalmiss._table._schema import MAX_CELLS, MAX_COLUMNS, Schema, read_table

__all__ = ["MAX_CELLS", "MAX_COLUMNS", "Scaling", "Schema", "read_table"]
