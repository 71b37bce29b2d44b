"""Figures, one module each. They take arrays, return matplotlib Axes, and import matplotlib on first use."""
