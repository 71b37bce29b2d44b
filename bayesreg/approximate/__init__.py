"""A normal approximation to the posterior, by expectation propagation.

Each row's likelihood and each coefficient's prior is replaced by a normal factor, its site, so that the precision is
Z'TZ + D with T and D diagonal. ``rows`` updates T and is the only code that sees the data; ``tilted`` updates D;
``parameters`` moves sigma and the strengths to their peak; ``propagation`` iterates them; ``integration`` then mixes
the normals at several values of those scales. ``normal`` says what they need of the normal itself, which ``dense``,
``wide`` and ``sparse`` provide for three shapes of problem.
"""
