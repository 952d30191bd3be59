"""The one reader of tables: CSV, TSV, JSON Lines, Parquet, Arrow, and those that Python holds.

    file -> one look: format, delimiter, header -> batches of the wanted columns
         -> by each column's role: text | ids | tokens | numbers | times

One thread cuts a table into `Batch`es, and any thread parses one into `Rows`, which give the roles.
"""

from glove_ooc.tabular.formats import read_table, table_batches
from glove_ooc.tabular.memory import ReaderMemory
from glove_ooc.tabular.rows import Rows
from glove_ooc.tabular.table import Batch, Wanted

__all__ = ["Batch", "ReaderMemory", "Rows", "Wanted", "read_table", "table_batches"]
