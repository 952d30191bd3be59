"""Files, pipes and iterables to tokens."""
