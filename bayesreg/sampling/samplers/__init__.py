"""Lists of moves. They differ in how they move the coefficients:

- ``conjugate``: independent draws, for a normal prior and likelihood;
- ``gram``: Gibbs steps from Z'Z, for a Gaussian likelihood with more rows than columns;
- ``row_gibbs`` and ``row_slice``: steps in the space of the rows, for more columns than rows;
- ``hmc``: whitened Hamiltonian steps, for everything else.

``choose`` picks one.
"""
