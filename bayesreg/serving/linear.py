"""The scorer of one linear predictor, which reads records, frames and matrices for all the others."""

import difflib
import math
import numbers
from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import Any, Self

import numpy as np

from bayesreg.guards import arguments
from bayesreg.guards.alignment import align
from bayesreg.guards.arguments import Array
from bayesreg.messages.labels import MISSING, level_name, listing
from bayesreg.serving.stored import FORMAT, VERSION, Stored

_SETTINGS = ("link", "intercept", "needs_offset", "classes", "named", "columns", "positions")
_LINKS = ("identity", "logit", "log")
_LARGEST_EXPONENT = 700.0  # exp overflows a little beyond it.


class Scorer(Stored, key="coef"):
    """The mean response of a fitted model, from its nonzero coefficients alone.

    Get one from ``mode.scorer()`` or ``Scorer.load(path)``.

    Attributes
    ----------
    coef : mapping
        The nonzero coefficients by feature name.
    positions : tuple of int
        Their places among the model's columns, in the order of ``coef``.
    columns : int
        How many columns the model has.
    intercept : float
    link : {"identity", "logit", "log"}
    named : bool
        Whether the model's columns had names. If not they are "x0", "x1", ..., and frames are read by position.
    needs_offset : bool
    takes_missing : bool
        Whether a missing category is the level "missing", as after ``missing="indicate"``. If not it is an error.
    required : tuple of str or None
        The numbers and categories that a record must have. None if that is not known, as for columns without names.
    classes : (other, event) or None
        The labels of a classifier. A score is the probability of the second.

    Examples
    --------
    >>> import bayesreg as br
    >>> scorer = br.Model([[0], [1], [2]], [0, 2, 4], br.Laplace(1.0)).map().scorer()
    >>> scorer.coef.keys()
    dict_keys(['x0'])
    """

    positions: tuple[int, ...]
    columns: int
    intercept: float
    link: str
    named: bool
    needs_offset: bool
    takes_missing: bool
    required: tuple[str, ...] | None
    classes: tuple[Any, ...] | None
    _coef: dict[str, float]
    _fields: frozenset[str]  # Each k for which some feature is named k[level].
    _gap_fields: tuple[str, ...]  # Each k that has a feature k[missing].
    _expected: frozenset[str]  # A record that lacks one of these keys gets a closer look.
    _spellings: dict[str, str]  # The expected keys, by their letters and digits in lower case.
    _places: Array
    _values: Array

    def __init__(
        self, coef: Mapping[str, float], *, positions: Sequence[int], columns: int, intercept: float, link: str,
        named: bool = True, needs_offset: bool = False, classes: Sequence[Any] | None = None,
        takes_missing: bool | None = None, required: Sequence[str] | None = None,
    ) -> None:  # fmt: skip
        if not isinstance(coef, Mapping) or not all(isinstance(name, str) for name in coef):
            raise TypeError(f"coef must map feature names, as text, to numbers; got {coef!r:.80}")
        coef = {name: arguments.number(f"coef[{name!r}]", value) for name, value in coef.items()}
        columns = arguments.whole_number("columns", columns, 0)
        positions = tuple(arguments.whole_number("positions", place, 0) for place in positions)
        if not len(coef) == len(positions) == len(set(positions)) or max(positions, default=-1) >= columns:
            raise ValueError(f"positions must give each of the {len(coef)} coefficients its own place below {columns}")
        if classes is not None and (not isinstance(classes, tuple | list) or len(classes) != 2):
            raise ValueError(f"classes must be two labels or None, got {classes!r}")
        if required is not None and not (isinstance(required, tuple | list) and all(type(n) is str for n in required)):
            raise ValueError(f"required must be a list of names or None, got {required!r:.80}")
        self._set(_coef=coef, positions=positions, columns=columns, intercept=arguments.number("intercept", intercept))
        self._set(link=arguments.choice("link", link, _LINKS), named=arguments.flag("named", named))
        self._set(needs_offset=arguments.flag("needs_offset", needs_offset))
        self._set(classes=classes and tuple(c.item() if isinstance(c, np.generic) else c for c in classes))
        self._set(_fields=frozenset(field for name in coef for field in possible_fields(name)))
        suffix = f"[{MISSING}]"
        gap_fields = tuple(name.removesuffix(suffix) for name in coef if name.endswith(suffix))
        takes_missing = bool(gap_fields) if takes_missing is None else arguments.flag("takes_missing", takes_missing)
        self._set(takes_missing=takes_missing, _gap_fields=gap_fields if takes_missing else ())
        self._set(_places=np.array(positions, dtype=np.intp), _values=np.array(list(coef.values()), dtype=float))
        if required is None:
            expected = self._fields.union(name for name in coef if not possible_fields(name)) if named else frozenset()
        else:
            expected = frozenset(required).union(self._fields if takes_missing else ())
        self._set(required=None if required is None else tuple(required), _expected=expected)
        self._set(_spellings={_loosely(name): name for name in expected})

    @property
    def coef(self) -> Mapping[str, float]:
        return MappingProxyType(self._coef)

    def score(self, X: Any, offset: Any = None) -> Any:
        """The mean response: a float for one record, and an array for a batch.

        Parameters
        ----------
        X : dict, (n, p) array, SciPy sparse matrix or data frame
            A dict is one record, from feature name to value. It needs the ``required`` names; other features are 0
            if absent, as those of a sparse matrix are, and unknown ones add nothing.
            A level v under the key k stands for the feature "k[v]". With ``takes_missing``, a level that is None,
            NaN or left out stands for "k[missing]".
            A frame needs a column for each nonzero coefficient, or for "k[v]" the column k of levels.
        offset : float or (n,) array
            Required if the model was fitted with one.

        Returns
        -------
        float or (rows,) array

        Examples
        --------
        >>> import bayesreg as br
        >>> scorer = br.Model([[0], [1], [2]], [0, 2, 4], br.Laplace(1.0)).map().scorer()
        >>> round(scorer.score({"x0": 3}), 6)
        5.0
        >>> scorer.score([[0], [1]]).round(6)
        array([0.5, 2. ])
        """
        if offset is None and self.needs_offset:
            raise ValueError("the model was fitted with an offset, so scores need offset= too (0 for none)")
        if isinstance(X, dict | Mapping):
            eta = self.sum_over(
                X, self._coef, self.intercept + (0.0 if offset is None else arguments.number("offset", offset))
            )
            if self.link == "logit":
                return 1 / (1 + math.exp(min(-eta, _LARGEST_EXPONENT)))
            return math.exp(min(eta, _LARGEST_EXPONENT)) if self.link == "log" else eta
        eta = self._frame_product(X) if hasattr(X, "columns") else self._matrix_product(X)
        offset = align(X, offset=offset)["offset"]
        if not np.isfinite(eta).all():
            raise ValueError(f"row {np.argmin(np.isfinite(eta))} of X holds a NaN or infinite value; replace it")
        eta = eta + self.intercept + (0 if offset is None else arguments.row_values("offset", offset, eta.size))
        if self.link == "logit":
            return 1 / (1 + np.exp(np.minimum(-eta, _LARGEST_EXPONENT)))
        return np.exp(np.minimum(eta, _LARGEST_EXPONENT)) if self.link == "log" else eta

    predict = score

    def sum_over(self, record: Mapping[str, Any], coef: Any, eta: Any) -> Any:
        # This adds the record's terms to eta, with the values that ``coef.get`` has for this scorer's features. It is
        # plain Python, as one NumPy call would cost more than the whole sum.
        if not record.keys() >= self._expected:
            self._check_absent(record)
        known, fields = self._coef, self._fields
        for key, value in record.items():
            if key in fields and (type(value) is str or key not in known):
                eta = eta + coef.get(f"{key}[{value if type(value) is str else self._level(key, value)}]", 0.0)
            elif key in known:
                if not isinstance(value, (float, int, numbers.Real, np.bool_)) or not math.isfinite(value):
                    raise ValueError(f"X[{key!r}] is {value!r}; give a finite number")
                eta = eta + coef.get(key) * float(value)
            elif not isinstance(key, str):
                raise TypeError(f"X has the key {key!r}; a record's keys are feature names, as text")
        for field in self._gap_fields:
            if field not in record and not any(key.startswith(f"{field}[") for key in record):
                eta = eta + coef.get(f"{field}[{MISSING}]")
        return eta

    def _check_absent(self, record: Mapping[str, Any]) -> None:
        """A feature may be absent unless it is required, or the record has it under another spelling."""
        others = [key for key in record if isinstance(key, str) and key not in self._expected]
        # A category may be given by its indicators, as in {"site[north]": 1}.
        indicated = {field for key in others for field in possible_fields(key)}.difference(self._coef)
        lacking = [name for name in self.required or () if name not in record and name not in indicated]
        respelled = (self._spellings.get(_loosely(key)) for key in others if key not in self._coef)
        if lacking := lacking or [name for name in respelled if name is not None and name not in record]:
            raise ValueError(f"the record lacks {listing(lacking)}, which the model uses; {_remedy(lacking, others)}")

    def _level(self, field: str, value: Any) -> str:
        if isinstance(value, list | dict | set | np.ndarray) and value is not np.ma.masked:
            raise ValueError(f"X[{field!r}] is {value!r}; give one level, or score a batch as a data frame")
        if value is not None and str(value != value) == "False":  # NaN differs from itself; pandas.NA will not say.
            return level_name(value)
        if not self.takes_missing:
            raise ValueError(f"X[{field!r}] is missing; give its level, or fit with missing='indicate'")
        return MISSING

    def _matrix_product(self, X: Any) -> Array:
        is_sparse = hasattr(X, "tocsr")
        if is_sparse and X.dtype.kind not in "biuf":
            raise TypeError(f"X must hold real numbers, got dtype {X.dtype}; convert it first")
        X = X if is_sparse else arguments.real_array("X", X)
        if X.ndim != 2 or X.shape[1] != self.columns:
            raise ValueError(f"X has shape {X.shape}; give rows of {self.columns} columns, or one record as a dict")
        if not is_sparse:
            return X[:, self._places] @ self._values
        full = np.zeros(self.columns)  # Cheaper than selecting a sparse matrix's columns.
        full[self._places] = self._values
        return np.reshape(X @ full, -1)

    def _frame_product(self, X: Any) -> Array:
        from bayesreg.inputs.frames import Frame, refuse_lazy_frame

        refuse_lazy_frame("X", X)
        frame = Frame(X)
        if not self.named and len(frame.labels) != self.columns:
            raise ValueError(f"X has {len(frame.labels)} columns; give rows of {self.columns}, or one record as a dict")
        labels, required = list(frame.labels), set(self.required or ())
        names = self._coef if self.named else [labels[place] for place in self.positions]
        eta, fields = np.zeros(frame.rows), dict[str, None]()
        for name, value in zip(names, self._coef.values(), strict=True):
            if name in frame.labels:
                eta += value * frame.numbers(name)
            elif name not in required and (present := [k for k in possible_fields(name) if k in frame.labels]):
                fields[present[-1]] = None
            else:
                column = next((k for k in (name, *possible_fields(name)) if k in self._expected), name)
                others = [label for label in labels if label not in self._expected]
                raise ValueError(f"X lacks the column {column!r}, which the model uses; {_remedy([column], others)}")
        for field in fields:
            codes, levels = frame.levels(field)
            levels = [*levels, self._level(field, None)] if (codes < 0).any() else levels
            eta += np.array([self._coef.get(f"{field}[{level}]", 0.0) for level in levels])[codes]
        return eta

    def _settings(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in (*_SETTINGS, "takes_missing", "required")}

    def to_dict(self) -> dict[str, Any]:
        """What its JSON holds.

        Returns
        -------
        dict

        Examples
        --------
        >>> import bayesreg as br
        >>> scorer = br.Model([[0], [1], [2]], [0, 2, 4], br.Laplace(1.0)).map().scorer()
        >>> scorer.to_dict()["link"]
        'identity'
        """
        # Lists, because other programs may reorder the keys of an object.
        features = {"features": list(self._coef), "coef": list(self._coef.values())}
        return {"format": FORMAT, "version": VERSION} | self._settings() | features

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> Self:
        coef = dict(zip(stored["features"], stored["coef"], strict=True))
        settings = {name: stored[name] for name in _SETTINGS}
        required = stored["required"] if stored.get("version") == 3 else None
        return cls(coef, **settings, takes_missing=stored.get("takes_missing"), required=required)

    def __eq__(self, other: Any) -> bool:
        if not isinstance(other, Scorer):
            return NotImplemented
        return self._settings() == other._settings() and list(self._coef.items()) == list(other._coef.items())

    def __hash__(self) -> int:
        return hash((self.link, self.intercept, self.positions))

    def __repr__(self) -> str:
        event = "" if self.classes is None else f", event {self.classes[1]!r}"
        return (
            f"Scorer({len(self._coef)} of {self.columns} features, {self.link} link{event}"
            f"{', needs an offset' * self.needs_offset})"
        )


def _loosely(name: str) -> str:
    return "".join(filter(str.isalnum, name.casefold()))


def _remedy(lacking: Sequence[str], others: Sequence[str]) -> str:
    """It points out one of the ``others`` that is spelled nearly as a lacking name is."""
    spellings = {_loosely(name): name for name in others}
    for name in lacking[:5]:
        if near := difflib.get_close_matches(_loosely(name), spellings, n=1, cutoff=0.8):
            return f"if {spellings[near[0]]!r} stands for {name!r}, rename it"
    return "add it" if len(lacking) == 1 else "add them"


def possible_fields(name: str) -> list[str]:
    """Each k for which the name reads k[level]. There are several if the field or the level holds a bracket."""
    return [name[:i] for i, letter in enumerate(name) if letter == "["] if name.endswith("]") else []
