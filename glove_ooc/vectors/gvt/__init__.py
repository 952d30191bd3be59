"""The `.gvt` vector store: its reader, its writer and its index."""
