"""Event logs: rows in any order become documents, by an external sort."""
