"""Cross-validation on Dask. The folds are fitted in step, so that one pass over the rows serves them all."""

import queue
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from bayesreg.analysis.selection.cross_validation import FoldErrors, FoldFitter, measure_rows
from bayesreg.analysis.selection.folds import deal_copies, deal_rows
from bayesreg.analysis.selection.scoring import Scoring
from bayesreg.guards.arguments import Array
from bayesreg.inputs.dataset import Dataset, Part, rows_of
from bayesreg.inputs.rows import OfRows, add, merge_present
from bayesreg.messages.front_end import option
from bayesreg.partitioned.rows import PartitionedDataset


class Request(NamedTuple):
    """For a ``function`` of one fold's test or training rows."""

    fold: int
    test: bool
    function: OfRows
    merge: Callable[[Any, Any], Any]


def folds_of(count: int, entropy: Sequence[int], data: Dataset, first_row: int) -> Array:
    """Each partition is dealt on its own, and starts at another fold so that the odd rows even out."""
    return (deal_rows(data, count, np.random.default_rng([*entropy, first_row])) + first_row) % count


def _test_parts(count: int, entropy: Sequence[int], data: Dataset, first_row: int) -> Sequence[Part]:
    if data.frequency is None:
        fold = folds_of(count, entropy, data, first_row)
        return [np.flatnonzero(fold == k) for k in range(count)]
    dealt = deal_copies(data, count, np.random.default_rng([*entropy, first_row]))
    return [dealt[(k - first_row) % count] for k in range(count)]


def shared_fold_errors(
    data: Any, count: int, entropy: Sequence[int], fitter: FoldFitter, scoring: Scoring, per_row: bool
) -> FoldErrors:
    """``per_row`` says that the weights are exposures, so that each copy of a row is one observation."""

    def size(rows: PartitionedDataset) -> float:
        return rows.summary.frequency if per_row else rows.summary.weight

    def one_fold(number: int, ask: Callable[[Request], Any]) -> tuple[Array, float, float, float]:
        train = data.through(lambda function, merge: ask(Request(number, False, function, merge)))
        if train.repeated_count == data.repeated_count:
            raise ValueError(f"fold {number} has no rows to test on; use fewer {option('folds')}")
        coef, intercept, optimality = zip(*fitter.paths(number, train, size(train) / size(data)), strict=True)
        totals = partial(_test_totals, scoring.measure, scoring.least is not None, coef, intercept)
        errors, least = ask(Request(number, True, totals, add))
        tested = size(data) - size(train)
        return errors / tested, max(optimality), tested, least / tested

    def serve(requests: list[Request]) -> list[Any]:
        return data.total(
            partial(_serve, partial(_test_parts, count, entropy), requests), partial(_merge_each, requests)
        )

    errors, optimality, sizes, least = zip(*in_step([partial(one_fold, k) for k in range(count)], serve), strict=True)
    return FoldErrors(np.stack(errors, axis=-1), max(optimality), np.array(sizes), np.array(least))


def _test_totals(measure: Any, has_least: bool, coef: Any, intercept: Any, rows: Dataset, first_row: int) -> Any:
    errors = np.array([measure_rows(measure, rows, *path) for path in zip(coef, intercept, strict=True)])
    return errors * rows.weights.sum(), rows.weights @ rows.family.least_error(rows.y) if has_least else 0.0


def _serve(deal: OfRows, requests: list[Request], data: Dataset, first_row: int) -> list[Any]:
    tests = deal(data, first_row)
    chosen = (tests[each.fold] if each.test else data.remainder(tests[each.fold]) for each in requests)
    return [
        each.function(data.take(rows), first_row) if rows_of(rows).size else None
        for each, rows in zip(requests, chosen, strict=True)
    ]


def _merge_each(requests: list[Request], a: list[Any], b: list[Any]) -> list[Any]:
    return [merge_present(each.merge, *pair) for each, *pair in zip(requests, a, b, strict=True)]


def in_step(jobs: Sequence[Callable[..., Any]], serve: Callable[[list[Any]], list[Any]]) -> list[Any]:
    """Each job runs on a thread, and gets a function to ask with. Once all have asked or ended, all are served."""
    inbox: queue.SimpleQueue[tuple[Any, Future[Any]] | BaseException | None] = queue.SimpleQueue()
    latest: dict[int, Future[Any]] = {}
    stopped = threading.Event()

    def ask(request: Any) -> Any:
        latest[threading.get_ident()] = reply = Future[Any]()
        if stopped.is_set():
            raise CancelledError
        inbox.put((request, reply))
        return reply.result()

    with ThreadPoolExecutor(len(jobs)) as pool:
        try:
            running, waiting = [pool.submit(job, ask) for job in jobs], len(jobs)
            for job in running:
                job.add_done_callback(lambda ended: inbox.put(ended.exception()))
            while waiting:
                messages = [inbox.get() for _ in range(waiting)]
                for error in (each for each in messages if isinstance(each, BaseException)):
                    raise error
                asked = [each for each in messages if isinstance(each, tuple)]
                answers = serve([request for request, _ in asked]) if asked else []
                for (_, reply), answer in zip(asked, answers, strict=True):
                    reply.set_result(answer)
                waiting = len(asked)
        finally:
            stopped.set()
            for reply in list(latest.values()):
                reply.cancel()
    return [job.result() for job in running]
