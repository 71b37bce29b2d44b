"""The marginal likelihood: bridges between distributions, from one whose mass is known to the posterior."""
