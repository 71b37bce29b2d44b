"""Limits of size. Each lies well above real use, is checked before any work, and is stated in docs/limits.md.

Counts have fixed limits. What has to be held in memory is limited by the memory that the process may use.
It imports no NumPy, as the command line's parser uses it.
"""

import math

from bayesreg.guards.memory import usable_memory

MOST_DRAWS = 10**7  # From one chain; also its warm-up.
MOST_CHAINS = 1000
MOST_ITERATIONS = 10**8  # Of all the chains of one call.
MOST_CORES = 4096
MOST_STRENGTHS = 10**5
MOST_FOLDS = 10**4
MOST_SHARED_FOLDS = 100  # On Dask, where all are fitted at once.
MOST_FITS = 10**7  # Of one cross-validation.
MOST_TERMS = 10**5  # From one product in a formula.
MOST_POWER_PRODUCTS = 10**6  # formulaic expands (n terms)**k through all n^k ordered products.
MOST_TERM_COLUMNS = 10**7
MOST_CLASSES = 1000
MOST_JOINTLY_CARRIED = 2_000
MOST_CORRELATED = 12  # Effects of one level.
MOST_ORDER = 5  # Of differences. Undoing higher ones loses too many digits.
MOST_RESPONSES = 10**11  # Averaged for effects on the response scale: some minutes of work.

_MEMORY_SHARE = 0.8
SMALL_BYTES = 2**24  # Not worth asking the system about.


def require_at_most(what: str, count: int, most: int, remedy: str = "use fewer") -> None:
    if count > most:
        raise ValueError(f"{what} is over the limit of {most:,}; {remedy}")


def memory_allowance() -> float:
    """The bytes that one job may take."""
    return _MEMORY_SHARE * usable_memory()


def require_memory(needed: float, job: str, remedy: str) -> None:
    if needed > SMALL_BYTES and needed > (allowed := memory_allowance()):
        raise ValueError(
            f"{job} needs about {min(needed, 1e30) / 1e9:,.2f} GB of memory, but the limit here is "
            f"{allowed / 1e9:,.2f} GB; {remedy}"
        )


def require_room_for_draws(shape: tuple[int, ...]) -> None:
    """For a prior's or hyperprior's ``sample``, which works with several arrays as large as its result."""
    require_memory(6 * 8 * math.prod(shape), f"a sample of shape {shape}", "give a smaller size=")


def require_room_for_responses(draws: int, rows: int, columns: int) -> None:
    """For simulated responses: ``draws`` in all, each with a response for every row and its own coefficients."""
    needed = 8 * draws * (rows + 3 * columns + 20)
    require_memory(needed, f"simulating {rows:,} responses for each of {draws:,} draws", "give fewer draws=")
