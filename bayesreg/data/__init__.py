"""From the user's arrays to what algorithms work on.

``dataset`` checks and copies the input. ``problem`` restates it in internal coordinates, over a design matrix from
``dense`` or ``sparse``. ``encoding`` remembers the columns, to read new rows the same way.
"""
