"""The mode beside the posterior and the unpenalised fit."""
