"""The model folder: the shape of a row, the manifest, the partition files, and their reader."""
