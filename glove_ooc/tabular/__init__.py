"""Tables as batches of text: CSV, TSV, Parquet, Arrow, JSON Lines, and those of Python."""

from glove_ooc.tabular.formats import read_table, table_bytes
from glove_ooc.tabular.rows import TableRows

__all__ = ["TableRows", "read_table", "table_bytes"]
