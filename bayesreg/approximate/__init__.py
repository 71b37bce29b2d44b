"""A normal approximation to the posterior, by expectation propagation.

Each row's likelihood and each coefficient's prior is replaced by a normal factor, its site, so that the precision is
Z'TZ + D with T and D diagonal. ``rows`` updates T and is the only code that sees the data; ``tilted`` updates D;
``parameters`` estimates sigma and the strengths; ``propagation`` iterates them. ``normal`` says what they need of the
normal itself, which ``dense``, ``wide`` and ``sparse`` provide for three shapes of problem.
"""
