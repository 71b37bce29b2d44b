"""Speed against the peers, in one run: ``python -m tests.benchmarks --help``. Not part of the test run."""
