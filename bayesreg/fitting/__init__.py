"""What a model's methods do: the one place where the optimiser and the samplers meet.

``specification`` holds the checked arguments. ``chains``, ``modes``, ``posteriors``, ``paths`` and ``simulation`` each
join algorithms for some of the methods, and ``sizes`` refuses requests that are too large.
"""
