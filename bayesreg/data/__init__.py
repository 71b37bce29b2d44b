"""From the user's arrays to what algorithms work on.

``dataset`` checks and copies the input. ``problem`` restates it in internal coordinates, over a design matrix from
``dense`` or ``sparse``. ``encoding`` remembers the columns, to read new rows the same way.

``tables`` learns an encoding from a data frame, which ``frames`` reads. Its columns, or the ``formulas`` and
``expressions`` in them, become ``terms``.

A Dask array is read by ``partitioned`` instead, and restated by ``partitioned_likelihood``, in passes that
``partitions`` runs.
"""
