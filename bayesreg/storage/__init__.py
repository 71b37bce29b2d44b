"""A fit in other forms: a netCDF file, ArviZ's container, or a scorer."""
