"""The binomial likelihood with the logit link: loss = log(1 + exp(eta)) - y eta, for a proportion y."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from bayesreg import arguments
from bayesreg.arguments import Array
from bayesreg.compiled import inline
from bayesreg.compiled.special import exp, log1p_unit
from bayesreg.core.registry import FAMILIES
from bayesreg.families.base import Family, Response, Tally, Values, is_whole
from bayesreg.families.links import LOGIT
from bayesreg.families.loss import RowLoss
from bayesreg.front_end import either, option


@inline
def logistic_terms(eta: float, y: float) -> tuple[float, float, float]:
    """Written from the side that eta favours, so nothing cancels however sure the fit is."""
    odds = exp(-abs(eta))
    likelier = 1.0 / (1.0 + odds)
    against = 1.0 - y if eta > 0.0 else y
    surprise = against - odds * likelier
    return log1p_unit(odds) + against * abs(eta), -surprise if eta > 0.0 else surprise, odds * likelier**2


class LogisticLoss(RowLoss):
    def terms(self, eta: float, y: float) -> tuple[float, float, float]:
        return logistic_terms(eta, y)


def plain_labels(y: Any, rows: int) -> Array:
    """One for each row. Numbers are in a numeric array, and finite."""
    labels = arguments.one_per_row("y", np.asarray(y), rows)
    if labels.dtype.kind == "O" and all(isinstance(label, int | float | np.number) for label in labels):
        labels = np.array(labels.tolist())
    if labels.dtype.kind in "biuf":
        arguments.finite_array("y", y)
    return labels


def _is_missing(label: Any) -> bool:
    return label is None or str(label != label) != "False"  # NaN differs from itself; pandas.NA will not say.


def distinct_labels(labels: Array) -> Array:
    if labels.dtype.kind == "O":
        present = np.array([not _is_missing(label) for label in labels])
        arguments.require("y", labels, present, "every row needs a label; drop the rows that have none")
    try:
        return np.unique(labels)
    except TypeError:
        raise TypeError("y mixes labels of different types, such as text and numbers; use one type") from None


def _two_classes(labels: Array, event: Any) -> tuple[Array, tuple[Any, Any]]:
    classes = distinct_labels(labels).tolist()
    if len(classes) == 1:
        raise ValueError(
            f"y has one class only ({classes[0]!r}); {option('family', 'binomial')} needs rows of both classes"
        )
    if len(classes) > 2:
        raise ValueError(
            f"y has {len(classes)} distinct values ({', '.join(map(repr, classes[:3]))}, ...); "
            f"{option('family', 'binomial')} needs two classes, or proportions within [0, 1] with the trials as "
            + either("weights", "--weights")
            + f". For numbers of successes, give {option('trials')}; "
            + f"for more classes, {option('family', 'multinomial')}"
        )
    if event is not None and event not in classes:
        raise ValueError(f"{option('event', event)} is not a label in y; choose {classes[0]!r} or {classes[1]!r}")
    other, event = classes if event is None or event == classes[1] else classes[::-1]
    return (labels == event).astype(float), (other, event)


@FAMILIES.register
@dataclass(frozen=True)
class Binomial(Family):
    """Two classes, proportions, or successes out of trials: logit link.

    References
    ----------
    McCullagh and Nelder (1989). Generalized Linear Models, 2nd edition. Chapman and Hall.

    Examples
    --------
    >>> import bayesreg as br
    >>> X, y = [[0], [1], [2], [3], [4]], ["no", "yes", "no", "yes", "yes"]
    >>> br.Model(X, y, br.Flat(), br.families.Binomial()).map().predict([[3]]).round(1)
    array([0.8])
    """

    name = "binomial"
    error_name = "log loss"
    link = LOGIT
    loss = LogisticLoss
    response = Response.PROPORTION
    companions = ("failures", "trials")

    def join_response(self, y: Any, companions: dict[str, Any], rows: int) -> tuple[Any, Any]:
        """Successes, with their trials or failures, become a proportion whose weight is the trials."""
        if not companions:
            return y, 1.0
        (role, others), *more = companions.items()
        if more:
            raise ValueError(f"{option('trials')} and {option('failures')} say the same thing; leave one of them out")
        y, others = (
            arguments.one_per_row("y", arguments.finite_array("y", y), rows),
            arguments.row_values(role, others, rows),
        )
        arguments.require(role, others, (others >= 0) & is_whole(others), f"{role} are whole numbers from 0")
        rule = f"with {role}, y counts successes. For proportions, give the trials as {option('weights')}"
        arguments.require("y", y, (y >= 0) & is_whole(y), rule)
        trials = others if role == "trials" else y + others
        arguments.require("y", y, y <= trials, "there cannot be more successes than trials")
        return y / np.maximum(trials, 1), trials

    def read_response(self, y: Any, rows: int, event: Any) -> tuple[Array, tuple[Any, ...] | None]:
        labels = plain_labels(y, rows)
        if isinstance(event, tuple):  # An earlier fit's two classes, of which these rows may have only one.
            if set(distinct_labels(labels).tolist()) <= set(event):
                return (labels == event[1]).astype(float), event
            event = None
        if labels.dtype.kind in "biuf" and event is None and labels.min() >= 0 and labels.max() <= 1:
            return labels.astype(float), None
        return _two_classes(labels, event)

    def check_varies(self, y: Array) -> None:
        if y.max() == 0 or y.min() == 1:
            raise ValueError(
                f"y has one class only ({'no' if y[0] == 0 else 'every'} row of positive weight is an event); "
                f"{option('family', 'binomial')} needs rows of both classes"
            )

    def escape_direction(self, y: Array) -> Array:
        return (y == 1).astype(float) - (y == 0)

    def log_density(self, y: Any, eta: Any, parameters: Values, size: Any, xp: Any) -> Any:
        return size * (y * eta - xp.softplus(eta))

    def error(self, eta: Array, y: Array) -> Array:
        return np.logaddexp(0, eta) - y * eta

    def least_error(self, y: Array) -> Array:
        from scipy.special import entr

        return entr(y) + entr(1 - y)

    def information(self, total_weight: float, mean: float) -> float:
        return total_weight * (mean * (1 - mean) or 0.5 / total_weight)  # With one class, as if half a row differed.

    def tally(self, y: Array, weights: Array) -> Tally:
        """A weight counts a row's trials if it is a positive whole number; any other row has one."""
        counted = (weights > 0) & is_whole(weights)
        trials = np.where(counted, np.round(weights), 1.0)
        events = y * trials
        return Tally(np.where(is_whole(events), np.round(events), events), trials, weights / trials)

    def observations(self, y: Array, weights: Array) -> tuple[Array, Array, Array]:
        counts = np.column_stack([weights * (1 - y), weights * y])
        rows, events = np.nonzero(counts)
        return rows, events.astype(float), counts[rows, events]

    def simulate(self, rng: np.random.Generator, eta: Array, parameters: Values, size: Any) -> Array:
        return rng.binomial(np.asarray(size, dtype=np.int64), self.mean(eta)) / size

    def symbolic_draw(self, eta: Any, parameters: Values, size: Any, shape: Any, xp: Any) -> Any:
        return xp.Binomial.dist(size.astype("int64"), xp.sigmoid(eta), size=shape) / size

    def cdf(self, events: Array, eta: Array, parameters: Values, size: Array) -> Array:
        from scipy.special import betainc

        failure = self.mean(-eta)
        if (size != 1).any():
            failure = betainc(np.maximum(size - events, 1), np.maximum(events + 1, 1), failure)
        return np.where(events < 0, 0.0, np.where(events < size, failure, 1.0))

    def variance(self, mean: Array, parameters: Values) -> Array:
        return mean * (1 - mean)

    def predictive_quantiles(self, eta: Array, parameters: Array, size: Array, levels: Array) -> Array:
        if (size == 1).all():
            return (1 - self.mean(eta).mean(axis=0)[:, None] < levels).astype(float)
        return super().predictive_quantiles(eta, parameters, size, levels)
