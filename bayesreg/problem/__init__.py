"""A model restated for the algorithms.

``problem`` joins a likelihood to blocks of coefficients and a table of parameters, in the ``coordinates`` that suit
them. The likelihood's rows are in memory (``likelihood``) or on Dask (``partitioned``).
"""
