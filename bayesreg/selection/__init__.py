"""Judging fits by how they predict: cross-validation and leave-one-out. Arrays in and out."""
