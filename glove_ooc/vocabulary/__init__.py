"""Exact word counts under a memory budget, and the way from a word to its id."""
