"""From what the user gives to checked rows.

``dataset`` checks and copies the input, and ``encoding`` remembers the columns, to read new rows the same way.

``tables`` learns an encoding from a data frame, which ``frames`` reads. Its columns, or the ``formulas`` and
``expressions`` in them, become ``terms``.

``rows`` says what may be asked of training rows, which may also lie on Dask.
"""
