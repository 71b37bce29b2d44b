"""Scorers that join several predictors."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from bayesreg.core.means import FORMULAS
from bayesreg.guards import arguments
from bayesreg.guards.arguments import Array
from bayesreg.serving.linear import Scorer
from bayesreg.serving.stored import FORMAT, NEWEST, VERSION, Stored


class ClassScorer(Stored, key="predictors"):
    """The probabilities of a multinomial's classes. It is made, saved and loaded as a ``Scorer`` is.

    Attributes
    ----------
    classes : tuple
    predictors : tuple of Scorer
        Each class's linear predictor.
    needs_offset : bool

    Examples
    --------
    >>> import bayesreg as br
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True, as_frame=True)
    >>> scorer = br.Model(X, y, br.Laplace(5.0), "multinomial").map().scorer()
    >>> scorer.classes
    (0, 1, 2)
    """

    classes: tuple[Any, ...]
    predictors: tuple[Scorer, ...]
    needs_offset: bool

    def __init__(self, predictors: Sequence[Scorer], classes: Sequence[Any], needs_offset: bool = False) -> None:
        if not isinstance(classes, tuple | list) or not 2 <= len(classes) == len(predictors):
            raise ValueError(f"classes must be a label for each of the {len(predictors)} predictors, got {classes!r}")
        needs_offset = arguments.flag("needs_offset", needs_offset)
        self._set(predictors=tuple(predictors), classes=tuple(classes), needs_offset=needs_offset)

    def score(self, X: Any, offset: Any = None) -> Array:
        """Shape (classes,) for one record, and (rows, classes) for a batch. An ``offset`` has that shape too.

        Parameters
        ----------
        X, offset
            As for ``Scorer.score``.

        Returns
        -------
        array

        Examples
        --------
        >>> import bayesreg as br
        >>> from sklearn.datasets import load_iris
        >>> X, y = load_iris(return_X_y=True, as_frame=True)
        >>> scorer = br.Model(X, y, br.Laplace(5.0), "multinomial").map().scorer()
        >>> scorer.score(X.iloc[0].to_dict()).round(1)
        array([1., 0., 0.])
        """
        if offset is None and self.needs_offset:
            raise ValueError("the model was fitted with an offset, so scores need offset= too (0 for none)")
        eta = np.array([each.score(X) for each in self.predictors]).T
        if offset is not None:
            if hasattr(offset, "columns") or np.shape(offset) not in ((), eta.shape):
                raise ValueError(f"offset must be an array of shape {eta.shape}, in the order of classes")
            eta = eta + arguments.finite_array("offset", offset)
        odds = np.exp(eta - eta.max(axis=-1, keepdims=True))
        return odds / odds.sum(axis=-1, keepdims=True)

    predict = score

    def to_dict(self) -> dict[str, Any]:
        """What its JSON holds.

        Returns
        -------
        dict

        Examples
        --------
        >>> import bayesreg as br
        >>> from sklearn.datasets import load_iris
        >>> X, y = load_iris(return_X_y=True, as_frame=True)
        >>> scorer = br.Model(X, y, br.Laplace(5.0), "multinomial").map().scorer()
        >>> scorer.to_dict()["classes"]
        (0, 1, 2)
        """
        own = {"link": "softmax", "classes": self.classes, "needs_offset": self.needs_offset}
        predictors = [each.to_dict() for each in self.predictors]
        return {"format": FORMAT, "version": VERSION} | own | {"predictors": predictors}

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> "ClassScorer":
        return cls(list(map(Scorer.from_dict, stored["predictors"])), stored["classes"], stored["needs_offset"])

    def __eq__(self, other: Any) -> bool:
        return vars(self) == vars(other) if isinstance(other, ClassScorer) else NotImplemented

    def __hash__(self) -> int:
        return hash(self.predictors)

    def __repr__(self) -> str:
        count, offset = sum(len(each.coef) for each in self.predictors), ", needs an offset" * self.needs_offset
        return f"ClassScorer({len(self.classes)} classes, {count} nonzero coefficients{offset})"


class CompoundScorer(Stored, key="formula"):
    """The mean of an ordinal, zero-heavy or censored response. It is made, saved and loaded as a ``Scorer`` is.

    Attributes
    ----------
    formula : {"ordinal", "extra zeros", "censored"}
    predictors : tuple of Scorer
        The linear predictor, and then that of ``zero=`` or ``sigma=`` if there is one.
    constants : tuple
        The cutpoints; or the two bounds, and sigma if it has no predictor.
    classes : tuple or None

    Examples
    --------
    >>> import bayesreg as br
    >>> X, y = [[0], [0], [0], [0], [1], [1], [1], [1]], [1, 1, 2, 3, 1, 2, 3, 3]
    >>> br.Model(X, y, br.Flat(), "ordinal").map().scorer().score({"x0": 0}).round(2)
    array([0.5 , 0.25, 0.25])
    """

    formula: str
    predictors: tuple[Scorer, ...]
    constants: tuple[float | None, ...]

    def __init__(
        self, formula: str, predictors: Sequence[Scorer], constants: Sequence[Any], classes: Sequence[Any] | None = None
    ) -> None:
        numbers = tuple(None if each is None else arguments.number("constants", each) for each in constants)
        self._set(formula=arguments.choice("formula", formula, FORMULAS), predictors=tuple(predictors))
        self._set(constants=numbers, classes=None if classes is None else tuple(classes))
        # A formula that is given the wrong number of anything fails here, and not at the first request.
        if np.shape(FORMULAS[formula](numbers, *np.zeros(len(predictors)))) != (
            () if classes is None else (len(classes),)
        ):
            raise ValueError(f"the classes {classes!r} do not go with the formula {formula!r}")

    def score(self, X: Any, offset: Any = None) -> Any:
        """What ``predict`` gives. For "ordinal" that has a last axis for the classes.

        Parameters
        ----------
        X, offset
            As for ``Scorer.score``.

        Returns
        -------
        float or array

        Examples
        --------
        >>> import bayesreg as br
        >>> model = br.Model([[0], [1], [2], [3]], [0, 0, 1, 3], br.Flat(), sigma=1, censor=(0, None))
        >>> model.map().scorer().score([[0], [3]]).round(1)
        array([0. , 3.1])
        """
        first, *others = self.predictors
        return FORMULAS[self.formula](self.constants, first.score(X, offset), *(each.score(X) for each in others))

    predict = score

    def to_dict(self) -> dict[str, Any]:
        """What its JSON holds.

        Returns
        -------
        dict

        Examples
        --------
        >>> import bayesreg as br
        >>> model = br.Model([[0], [1], [2], [3]], [0, 0, 1, 3], br.Flat(), sigma=1, censor=(0, None))
        >>> model.map().scorer().to_dict()["constants"]
        (0.0, None, 1.0)
        """
        own = {"formula": self.formula, "constants": self.constants, "classes": self.classes}
        return (
            {"format": FORMAT, "version": NEWEST} | own | {"predictors": [each.to_dict() for each in self.predictors]}
        )

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> "CompoundScorer":
        predictors = list(map(Scorer.from_dict, stored["predictors"]))
        return cls(stored["formula"], predictors, stored["constants"], stored["classes"])

    def __eq__(self, other: Any) -> bool:
        return vars(self) == vars(other) if isinstance(other, CompoundScorer) else NotImplemented

    def __hash__(self) -> int:
        return hash(self.predictors)

    def __repr__(self) -> str:
        count = sum(len(each.coef) for each in self.predictors)
        offset = ", needs an offset" * self.predictors[0].needs_offset
        return f"CompoundScorer({self.formula}, {count} nonzero coefficients{offset})"
