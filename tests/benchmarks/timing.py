"""Clocks and tables that the benchmarks share."""

import time


def best_time(call, clock=time.process_time, budget=2.0, most=15):
    """The shortest time of as many calls as fit in ``budget`` seconds (at least one), and the last result."""
    times = []
    while not times or (sum(times) < budget and len(times) < most):
        start = clock()
        result = call()
        times.append(clock() - start)
    return min(times), result


def figure(value):
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def print_row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_header(title, *cells):
    print(f"\n{title}\n")
    print_row(*cells)
    print_row(*["---"] * len(cells))
