"""Tables as batches of text: CSV, TSV, Parquet, Arrow, JSON Lines, and those of Python."""

from glove_ooc.text.tables.kinds import read_table, table_bytes
from glove_ooc.text.tables.table_rows import TableRows

__all__ = ["TableRows", "read_table", "table_bytes"]
