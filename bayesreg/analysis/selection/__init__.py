"""Judging fits by how they predict: cross-validation, leave-one-out and the choice of columns."""
