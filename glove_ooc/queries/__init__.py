"""Questions to a table of vectors: look-ups, neighbours and scores on test sets."""
