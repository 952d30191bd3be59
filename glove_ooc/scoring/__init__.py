"""Test sets, and the scores of vectors on them."""
