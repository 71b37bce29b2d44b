"""Updates of a chain that leave the posterior as it is. One method a file; ``base`` has their one signature."""
