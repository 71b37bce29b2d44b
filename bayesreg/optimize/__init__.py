"""The mode.

``working_set`` takes proximal Newton steps on the few columns that matter and checks them against all the others
with ``certificate``. Each step minimises a quadratic model plus the penalty: from its Gram matrix in ``gram_step``,
or from the columns themselves in ``column_step`` when they are many. ``existence`` says whether there is a mode at
all, and whether it is the only one.

That serves penalties that are convex and separable. ``concave``, ``subset`` and ``bound`` serve the others, ``choose``
picks the solver that a prior names, and ``path`` runs any of them over a range of strengths. ``partitioned``
serves the convex ones when the rows are in a Dask array.
"""
