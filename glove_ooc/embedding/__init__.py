"""A vector for each document of a corpus."""
