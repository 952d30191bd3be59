"""Word vectors: where they come from, how they are transformed, and their export."""
