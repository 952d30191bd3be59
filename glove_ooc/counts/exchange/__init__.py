"""Merging counts files, and moving counts to and from other tools."""
