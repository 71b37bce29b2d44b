"""What families, priors and algorithms share: parameters, blocks, capabilities and the registry."""
