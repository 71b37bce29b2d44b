"""The mode.

``working_set`` takes proximal Newton steps on the few columns that matter and checks them against all the others
with ``certificate``. It sees the data only as the smooth loss of ``loss``, which ``row_losses`` supplies for rows in
memory and on Dask. Each step minimises a quadratic model plus the penalty: from its Gram matrix in ``gram_step``, or
by conjugate gradients in ``cg_step`` when the columns are many. ``existence`` says whether there is a mode at all,
and ``rank`` whether it is the only one.

That serves penalties that are convex and separable. ``concave``, ``subset`` and ``bound`` serve the others, ``choose``
picks the solver that a prior names, and ``path`` runs any of them over a range of strengths.
"""
