"""The posterior.

Every sampler alternates between the prior's latent variances, the scales (sigma and learned strengths; see
``scales`` and ``scale_moves``) and the coefficients. They differ in how they move the coefficients:

- ``conjugate``: independent draws, for a normal prior and likelihood;
- ``gram``: Gibbs steps from Z'Z, for a Gaussian likelihood with more rows than columns;
- ``row_gibbs`` and ``row_slice``: steps in the space of the rows, for more columns than rows;
- ``hmc``: whitened Hamiltonian steps, for everything else.

``choose`` picks one, ``run`` drives its chains, and ``diagnostics`` judges the draws.
"""
