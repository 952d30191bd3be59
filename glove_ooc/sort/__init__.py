"""The external sort: records in memory, and sorted runs on disk."""
