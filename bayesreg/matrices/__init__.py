"""The design matrix Z as algorithms use it: ``base`` is the interface, and ``dense`` and ``sparse`` fulfil it."""
