"""A posterior for serving: means, intervals and single draws."""

import base64
import math
import zlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from bayesreg.core.means import FORMULAS, exp
from bayesreg.guards import arguments
from bayesreg.guards.alignment import align
from bayesreg.guards.arguments import Array
from bayesreg.serving.linear import Scorer, possible_fields
from bayesreg.serving.stored import FORMAT, NEWEST, Stored


def _softmax(none: Any, *etas: Any) -> Array:
    odds = np.exp(np.stack(etas, axis=-1) - np.max(etas, axis=0)[..., None])
    return odds / odds.sum(axis=-1, keepdims=True)


_MEANS = FORMULAS | {
    "identity": lambda none, eta: eta,
    "log": lambda none, eta: exp(eta),
    "logit": lambda none, eta: 1 / (1 + exp(-eta)),
    "softmax": _softmax,
}


class DrawnPredictor:
    """One linear predictor. ``table`` has a column for each draw, and a row for the intercept, for each feature of the
    ``reader``, and for a new level of each of the ``fields``."""

    def __init__(self, reader: Scorer, fields: Sequence[str], table: Array) -> None:
        self.reader, self.fields, self.table = reader, tuple(map(str, fields)), table
        self.rows = {name: row for row, name in enumerate(reader.coef, 1)}
        self.new_rows = {field: row for row, field in enumerate(self.fields, 1 + len(self.rows))}
        if table.ndim != 2 or len(table) != 1 + len(self.rows) + len(self.fields) or not np.isfinite(table).all():
            raise ValueError(f"the draws have shape {table.shape}, or are not finite")

    def new_level(self, name: str) -> tuple[int, int]:
        """Its row, and how far along that its draws start, so that each new level has draws of its own."""
        if (field := name.partition("[")[0]) not in self.new_rows:  # A field's own name may hold a bracket.
            field = next((each for each in possible_fields(name) if each in self.new_rows), field)
        if field not in self.new_rows:
            raise ValueError(f"{name!r} is a level that training did not have, and its prior is flat; leave it out")
        return self.new_rows[field], zlib.crc32(name.encode(errors="surrogatepass"))

    def get(self, name: str, default: Any = None) -> Array:
        if name in self.rows:
            return self.table[self.rows[name]]
        row, turn = self.new_level(name)
        return np.roll(self.table[row], -turn % self.table.shape[1])

    def at(self, record: Any, draw: int | None) -> Any:
        """For a record or a row of numbers: that draw, or all of them."""
        if isinstance(record, np.ndarray):
            own = self.table[:, slice(None) if draw is None else draw]
            return own[0] + record[list(self.reader.positions)] @ own[1 : 1 + len(self.rows)]
        if draw is None:
            return self.reader.sum_over(record, self, self.table[0])
        return self.reader.sum_over(record, _OneDraw(self, draw), self.table.item(0, draw))


class _OneDraw:
    __slots__ = ("draw", "item", "predictor", "rows")

    def __init__(self, predictor: DrawnPredictor, draw: int) -> None:
        self.predictor, self.rows, self.item, self.draw = predictor, predictor.rows, predictor.table.item, draw

    def get(self, name: str, default: Any = None) -> float:
        if row := self.rows.get(name):
            return self.item(row, self.draw)
        row, turn = self.predictor.new_level(name)
        return self.item(row, (self.draw + turn) % self.predictor.table.shape[1])


class PosteriorScorer(Stored, key="draws"):
    """A posterior's mean response. Get one from ``post.scorer()``; it is saved and loaded as a ``Scorer`` is.

    Each method takes one record as a dict; or a list of them, a frame or a matrix. Classes add an axis. A level that
    training lacked is drawn from its prior.

    Examples
    --------
    >>> import bayesreg as br
    >>> import pandas as pd
    >>> shown = pd.DataFrame({"advert": ["a", "b"], "clicks": [30, 10], "views": 100})
    >>> scorer = br.Model(shown, "clicks", family="binomial", trials="views").sample(seed=0).scorer()
    >>> round(scorer.score({"advert": "a"}), 1)
    0.3
    """

    formula: str
    predictors: tuple[DrawnPredictor, ...]
    constants: tuple[Array | None, ...]
    draws: int
    needs_offset: bool

    def __init__(
        self, formula: str, predictors: Sequence[DrawnPredictor], constants: Sequence[Array | None],
        classes: Sequence[Any] | None, needs_offset: bool,
    ) -> None:  # fmt: skip
        self._set(formula=arguments.choice("formula", formula, _MEANS), predictors=tuple(predictors))
        self._set(constants=tuple(constants), classes=None if classes is None else tuple(classes))
        self._set(draws=predictors[0].table.shape[1], needs_offset=arguments.flag("needs_offset", needs_offset))
        _MEANS[formula](self.constants, *(each.table[0] for each in predictors))  # A mismatch fails now.

    def score(self, X: Any, offset: Any = None) -> Any:
        """The mean response, averaged over the draws, as ``predict`` gives it.

        Parameters
        ----------
        X : dict, list of dicts, data frame or matrix
        offset : float or array, optional
            Needed if the model had one.

        Returns
        -------
        float or array

        Examples
        --------
        >>> import bayesreg as br
        >>> import pandas as pd
        >>> shown = pd.DataFrame({"advert": ["a", "b"], "clicks": [30, 10], "views": 100})
        >>> scorer = br.Model(shown, "clicks", family="binomial", trials="views").sample(seed=0).scorer()
        >>> scorer.score(shown).round(1)
        array([0.3, 0.1])
        """
        return self._for_each(X, offset, None, lambda means: means.mean(axis=0))

    predict = score

    def interval(self, X: Any, prob: float = 0.95, offset: Any = None) -> Array:
        """Equal-tailed intervals for the mean response, with the two ends along the last axis.

        Parameters
        ----------
        X, offset
            As for ``score``.
        prob : float

        Returns
        -------
        array

        Examples
        --------
        >>> import bayesreg as br
        >>> import pandas as pd
        >>> shown = pd.DataFrame({"advert": ["a", "b"], "clicks": [30, 10], "views": 100})
        >>> scorer = br.Model(shown, "clicks", family="binomial", trials="views").sample(seed=0).scorer()
        >>> scorer.interval({"advert": "a"}).round(1)
        array([0.2, 0.4])
        """
        levels = 0.5 + np.array([-0.5, 0.5]) * arguments.probability("prob", prob)
        return self._for_each(X, offset, None, lambda means: np.quantile(means, levels, axis=0).T)

    def sample(self, X: Any, rng: Any, offset: Any = None) -> Any:
        """The mean response under one random draw, the same for all the records. To choose the record with the
        highest is Thompson sampling.

        Parameters
        ----------
        X, offset
            As for ``score``.
        rng : numpy.random.Generator or random.Random

        Returns
        -------
        float or array

        Examples
        --------
        >>> import bayesreg as br
        >>> import pandas as pd
        >>> shown = pd.DataFrame({"advert": ["a", "b"], "clicks": [30, 10], "views": 100})
        >>> scorer = br.Model(shown, "clicks", family="binomial", trials="views").sample(seed=0).scorer()
        >>> import random
        >>> int(scorer.sample([{"advert": "a"}, {"advert": "b"}], random.Random(0)).argmax())
        0
        """
        try:
            draw = int(rng.random() * self.draws)
        except AttributeError:
            raise TypeError(f"rng must be a generator, such as numpy.random.default_rng(); got {rng!r}") from None
        if type(X) is dict and offset is None and self.formula == "logit" and not self.needs_offset:
            return 1 / (
                1 + math.exp(min(-self.predictors[0].at(X, draw), 700.0))
            )  # NumPy would take longer than the sum.
        return self._for_each(X, offset, draw, None)

    def _for_each(self, X: Any, offset: Any, draw: int | None, summary: Any) -> Any:
        if offset is None and self.needs_offset:
            raise ValueError("the model was fitted with an offset, so scores need offset= too (0 for none)")
        if isinstance(X, dict | Mapping):
            means = self._means(X, None if offset is None else arguments.finite_array("offset", offset), draw)
            found = means if summary is None else summary(means)
            return float(found) if isinstance(found, float) else found
        offset, records = align(X, offset=offset)["offset"], self._records(X)
        offset = arguments.finite_array("offset", 0 if offset is None else offset)
        if offset.ndim and len(offset) != len(records):
            raise ValueError(f"offset has {len(offset)} values for {len(records)} rows; give one, or one for each")
        each = (self._means(own, offset[k] if offset.ndim else offset, draw) for k, own in enumerate(records))
        return np.array(list(each if summary is None else map(summary, each)))

    def _means(self, record: Any, offset: Array | None, draw: int | None) -> Any:
        etas = [each.at(record, draw) for each in self.predictors]
        if offset is not None:
            shape = (len(etas),) * (self.formula == "softmax")
            if offset.shape not in ((), shape):
                raise ValueError(f"a record's offset must have shape {shape}, got {offset.shape}")
            etas[: math.prod(shape)] = map(np.add, etas, np.broadcast_to(offset, math.prod(shape)))
        constants = (
            self.constants if draw is None else [None if each is None else each[draw] for each in self.constants]
        )
        return _MEANS[self.formula](constants, *etas)

    def _records(self, X: Any) -> Sequence[Any]:
        reader = self.predictors[0].reader
        if hasattr(X, "columns") and reader.named:
            from bayesreg.inputs.frames import Frame, refuse_lazy_frame

            refuse_lazy_frame("X", X)
            frame = Frame(X)
            columns = [frame.values(name).tolist() for name in frame.labels]
            return [dict(zip(frame.labels, row, strict=True)) for row in zip(*columns, strict=True)]
        if isinstance(X, list | tuple) and all(isinstance(each, Mapping) for each in X):
            return X
        matrix = arguments.finite_array("X", X.toarray() if hasattr(X, "toarray") else X)
        if matrix.ndim != 2 or matrix.shape[1] != reader.columns:
            raise ValueError(f"X has shape {matrix.shape}; give rows of {reader.columns} columns, or records as dicts")
        return list(matrix)

    def to_dict(self) -> dict[str, Any]:
        """What its JSON holds. Draws are little-endian doubles in base 64, feature by feature.

        Returns
        -------
        dict

        Examples
        --------
        >>> import bayesreg as br
        >>> import pandas as pd
        >>> shown = pd.DataFrame({"advert": ["a", "b"], "clicks": [30, 10], "views": 100})
        >>> scorer = br.Model(shown, "clicks", family="binomial", trials="views").sample(seed=0).scorer()
        >>> scorer.to_dict()["draws"]
        4000
        """
        predictors = [
            {"reader": each.reader.to_dict(), "fields": each.fields, "table": _text(each.table)}
            for each in self.predictors
        ]
        own = {name: getattr(self, name) for name in ("draws", "formula", "classes", "needs_offset")}
        constants = [None if each is None else _text(each) for each in self.constants]
        return {"format": FORMAT, "version": NEWEST} | own | {"constants": constants, "predictors": predictors}

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> "PosteriorScorer":
        draws = arguments.whole_number("draws", stored["draws"], 1)
        predictors = [
            DrawnPredictor(Scorer.from_dict(each["reader"]), each["fields"], _numbers(each["table"]).reshape(-1, draws))
            for each in stored["predictors"]
        ]
        if not predictors:
            raise ValueError("it has no predictor")
        constants = [None if each is None else _numbers(each).reshape(draws) for each in stored["constants"]]
        return cls(stored["formula"], predictors, constants, stored["classes"], stored["needs_offset"])

    def __eq__(self, other: Any) -> bool:
        return self.to_dict() == other.to_dict() if isinstance(other, PosteriorScorer) else NotImplemented

    def __hash__(self) -> int:
        return hash(self.predictors[0].reader)

    def __repr__(self) -> str:
        count, offset = sum(len(each.rows) for each in self.predictors), ", needs an offset" * self.needs_offset
        return f"PosteriorScorer({self.formula}, {self.draws:,} draws of {count:,} coefficients{offset})"


def _text(values: Array) -> str:
    return base64.b64encode(values.astype("<f8").tobytes()).decode("ascii")


def _numbers(text: str) -> Array:
    return np.frombuffer(base64.b64decode(text, validate=True), "<f8")
