"""Export: a model's vectors, improved, transformed and written in other tools' formats."""
