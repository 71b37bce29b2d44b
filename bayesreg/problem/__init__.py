"""A model restated for the algorithms.

``building`` makes a ``problem``, which joins a ``likelihood`` to blocks of coefficients and a table of parameters, in
the ``coordinates`` that suit them.
"""
