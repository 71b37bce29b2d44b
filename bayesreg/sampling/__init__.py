"""The posterior.

A sampler is a list of ``moves``, each of which updates a chain's ``state`` and leaves the ``target`` as it is. Every
list alternates between the prior's latent variances, the learned parameters and the coefficients. ``samplers`` has the
lists, ``run`` drives their chains, and ``diagnostics`` judges the draws.
"""
