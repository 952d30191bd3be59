"""Finding the nearest vectors, exactly or approximately."""
