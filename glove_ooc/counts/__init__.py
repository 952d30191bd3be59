"""Counting pairs: sorted runs, their merge, and the counts file."""
