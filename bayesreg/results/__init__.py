"""What users hold. Each is a frozen value, whose methods leave the work to ``analysis``, ``plots`` and ``storage``.

A member without a docstring is for the package's own use, and stays out of the manual.
"""
