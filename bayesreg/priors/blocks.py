"""A prior for each set of columns."""

import copy
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np

from bayesreg.core.blocks import Block
from bayesreg.core.capabilities import PENALTIES, Capability, PairingError
from bayesreg.core.parameters import Parameter
from bayesreg.guards.arguments import Array
from bayesreg.messages.labels import listing
from bayesreg.priors.adaptive_laplace import default_prior
from bayesreg.priors.base import Prior
from bayesreg.priors.density import Density
from bayesreg.priors.differences import Differences
from bayesreg.priors.provenance import Features, Provenance

_CONVEX = {
    Capability.CONVEX_PENALTY,
    Capability.GROUP_PENALTY,
    Capability.ADAPTIVE_PENALTY,
    Capability.COVARIANCE_PENALTY,
}
_OF_ANY_BLOCK = {Capability.SELECTION, Capability.POINT_MASS}
_LONGEST_NAME = 40


class Blocks(Prior):
    """A prior for each set of columns, each with its own fixed or learned strengths.

    A block's strengths are named as in ``site_l2``, and those of ``rest`` keep their plain names.

    Parameters
    ----------
    priors : dict
        A key is a column's or term's name, a tuple of them, or a range of column numbers. A category's name covers
        its levels. The random effects ``(1 | g)`` and ``(x || g)`` are the terms "g" and "x:g", and
        ``(x | g)`` is named as it is written.
    rest : Prior, optional
        For the other columns; by default ``AdaptiveLaplace()``.

    Examples
    --------
    >>> import bayesreg as br
    >>> import numpy as np
    >>> X, y = np.eye(4), [3.0, 2.5, 0.5, -1.0]
    >>> br.Model(X, y, br.Blocks({range(2): br.Flat()}, rest=br.Laplace(0.75)), intercept=False).map().coef.round(2)
    array([ 3.  ,  2.5 ,  0.  , -0.25])
    """

    priors: dict[Any, Prior]
    rest: Prior
    _names: tuple[str, ...]
    name, by_column = "blocks", {}
    columns: tuple[Array, ...] | None = None  # Of each key and then of the rest, once they are known.

    def __init__(self, priors: Mapping[Any, Prior], rest: Prior | None = None) -> None:
        if not isinstance(priors, Mapping):
            raise TypeError(f"Blocks takes a dict, as in Blocks({{'site': Gaussian()}}); got {priors!r}")
        rest = default_prior() if rest is None else rest
        for key, prior in [*priors.items(), ("rest", rest)]:
            if not isinstance(prior, Prior) or isinstance(prior, Blocks):
                raise TypeError(f"the block {key!r} needs one prior, such as Gaussian() or Flat(); got {prior!r}")
        names: list[str] = []
        for key, prior in priors.items():
            name = _name_of(key) if prior.layout is None else _name_of(prior.layout.groups)
            while name in names:
                name += "_"
            names.append(name)
        self._set(priors=dict(priors), rest=rest, _names=(*names, ""), given={}, provenance=Provenance({}))

    @property
    def is_composite(self) -> bool:
        return True

    @property
    def _parts(self) -> list[Block]:
        """The rest comes last, unless it is known to have no columns."""
        columns: Sequence[Any] = self.columns or [None] * len(self._names)
        parts = list(map(Block, self._names, columns, [*self.priors.values(), self.rest]))
        return parts[:-1] if self.columns and self.priors and not columns[-1].size else parts

    def _with(self, priors: Sequence[Prior], columns: Sequence[Array] | None) -> Self:
        rest = priors[-1] if len(priors) > len(self.priors) else self.rest
        blocks = type(self)(dict(zip(self.priors, priors, strict=False)), rest)
        vars(blocks).update(columns=columns and tuple(columns), held_on_paths=self.held_on_paths)
        return blocks

    def at_columns(self, columns: Sequence[Array]) -> Self:
        return self._with([*self.priors.values(), self.rest], columns)

    @property
    def strengths(self) -> tuple[Parameter, ...]:
        return tuple(
            row._replace(name=part.named(row.name), argument=row.argument and part.named(row.argument))
            for part in self._parts
            for row in part.prior.strengths
        )

    @property
    def units(self) -> str:  # type: ignore[override]
        units = {part.prior.units for part in self._parts if not part.prior.is_flat} or {"penalty"}
        return units.pop() if len(units) == 1 else "mixed"

    @property
    def center(self) -> Any:  # type: ignore[override]
        return self.per_column(self.size)[0] if self.size else 0.0

    @property
    def factor(self) -> Any:  # type: ignore[override]
        return self.per_column(self.size)[1] if self.size else 1.0

    @property
    def size(self) -> int | None:
        return None if self.columns is None else sum(own.size for own in self.columns)

    @property
    def offers(self) -> frozenset[Capability]:  # type: ignore[override]
        each = [part.prior.offers for part in self._parts]
        shared = frozenset.intersection(*each) - {Capability.ELASTIC_NET}
        return shared | (frozenset().union(*each) & _OF_ANY_BLOCK)

    @property
    def has_mode(self) -> bool:
        """A penalty that is not convex has a solver of its own, which can take only ridges beside it."""
        each = [part.prior.offers for part in self._parts]
        others = [offers for offers in each if offers.isdisjoint({Capability.NORMAL, Capability.BY_LEVEL})]
        return all(offers & _CONVEX for offers in each) or (len(others) == 1 and bool(others[0] & PENALTIES))

    def require_mode(self) -> None:
        for part in self._parts:
            part.prior.require_mode()
        if not self.has_mode:
            lone = next(part.prior for part in self._parts if not part.prior.offers & _CONVEX)
            raise PairingError(
                f"the mode under {lone!r} can be found beside Gaussian and Flat blocks without bounds, but not beside "
                "other priors. Change those, or use sample()"
            )

    def require_density(self) -> None:
        for part in self._parts:
            part.prior.require_density()

    def density(self, **strengths: Any) -> Density:
        raise PairingError(f"this needs one prior for all the columns, not {self!r}; give one of its blocks' priors")

    def blocks(self, count: int) -> list[Block]:
        if self.size == count:
            return self._parts
        if named := [key for key in self.priors if _numbers(key) is None]:
            raise ValueError(f"the key {named[0]!r} is a column's name, which only a Model can match; give a range")
        return self.at_columns(self._find_columns(count, None)).blocks(count)

    def with_blocks(self, priors: Sequence[Prior]) -> Prior:
        return self._with(priors, self.columns)

    def _find_columns(self, count: int, features: Any) -> list[Array]:
        owner, found, keys = np.full(count, -1), [], list(self.priors)
        for number, key in enumerate(keys):
            if (own := _numbers(key)) is None:
                names = _names_in(key)
                if isinstance(self.priors[key], Differences):  # A reference level has its place in a chain.
                    names = tuple(name for name in names if name not in features.reference_names) or names
                own = np.concatenate([features.places_of("Blocks", name) for name in names])
            elif not own.size or own.min() < 0 or own.max() >= count:
                raise ValueError(f"the key {key!r} of Blocks must be among the column numbers 0 to {count - 1}")
            own = own[np.sort(np.unique(own, return_index=True)[1])]
            for j in own[owner[own] >= 0][:1]:
                raise ValueError(
                    f"column {features.names[j] if features else int(j)!r} is in two blocks, {keys[owner[j]]!r} and "
                    f"{key!r}; leave it out of one"
                )
            owner[own] = number
            found.append(own)
        return [*found, np.flatnonzero(owner < 0)]

    def matched(self, columns: Features) -> Prior:
        blocks = self.at_columns(self._find_columns(columns.count, columns))
        listed = [*map(_names_in, self.priors), ()]
        return blocks.with_blocks([_matched(*each, columns) for each in zip(blocks._parts, listed, strict=False)])

    def take(self, columns: Array) -> Self:
        place = np.full(self.size or 0, -1)
        place[columns] = np.arange(columns.size)
        priors = [part.prior.take(np.flatnonzero(place[part.columns] >= 0)) for part in self._parts]
        return self._with(priors, [place[own][place[own] >= 0] for own in self.columns or ()])

    def _gathered(self, count: int, method: str) -> tuple[Array, Array]:
        first, second = np.empty((2, count))
        for block in self.blocks(count):
            first[block.columns], second[block.columns] = getattr(block.prior, method)(block.columns.size)
        return first, second

    def per_column(self, count: int) -> tuple[Array, Array]:
        return self._gathered(count, "per_column")

    def limits(self, count: int) -> tuple[Array, Array]:
        return self._gathered(count, "limits")

    def replace(self, **changes: Any) -> Self:
        """The same priors with some strengths, by their names in a fit, or with center or units changed."""
        known = [row.name for row in self.strengths] + ["center", "units"]
        if unknown := [name for name in changes if name not in known]:
            raise TypeError(f"{self!r} has no {listing(unknown)} to replace; it has {listing(known, 10)}")
        priors = []
        for part in self._parts:
            own = {row.name: changes[key] for row in part.prior.strengths if (key := part.named(row.name)) in changes}
            own |= {name: changes[name] for name in changes.keys() & {"center", "units"}}
            if np.ndim(own.get("center", 0)):
                own["center"] = np.asarray(own["center"])[part.columns]
            priors.append(part.prior.replace(**own) if own else part.prior)
        return self._with(priors, self.columns)

    def marked(self, **provenance: Any) -> Self:
        """Each block keeps the names of its own columns."""
        names, priors = provenance.pop("features", None), []
        for part in self._parts:
            own = {"features": tuple(names[j] for j in part.columns)} if names else {}
            priors.append(part.prior.marked(**provenance, **own))
        return self._with(priors, self.columns)

    def moving(self, block: Any) -> tuple[Prior, int]:
        parts, keys = self._parts, [*self.priors, "rest"]
        movable = [k for k, part in enumerate(parts) if part.prior.strengths]
        chosen = [k for k in movable if block == keys[k] or block == parts[k].name]
        if block is None:
            chosen = [k for k in movable if not parts[k].name] or movable
        if len(chosen) != 1:
            options = listing([keys[k] for k in movable], 10) or "none: every prior is flat"
            given = "give block=, the one" if block is None else f"block={block!r} is not one"
            raise ValueError(f"{given} whose strength a path can move; the blocks with a strength are {options}")
        part, prior = parts[chosen[0]], copy.copy(self)
        part.prior.moving(None)  # It may refuse.
        moves = {part.named(row.name) for row in part.prior.strengths if row.name not in part.prior.held_on_paths}
        vars(prior).update(held_on_paths=tuple(row.name for row in self.strengths if row.name not in moves))
        return prior, chosen[0]

    def titled_parts(self) -> list[tuple[str, Prior]]:
        keys = [*map(_shown, self.priors), "the rest"]
        return [(f"{key}: {part.prior!r}", part.prior) for key, part in zip(keys, self._parts, strict=False)]

    def __repr__(self) -> str:
        rest = f", rest={self.rest!r}" * (len(self._parts) > len(self.priors))
        return f"Blocks({{{', '.join(f'{_shown(key)}: {prior!r}' for key, prior in self.priors.items())}}}{rest})"

    def __eq__(self, other: Any) -> bool:
        return isinstance(other, Blocks) and (self.priors, self.rest) == (other.priors, other.rest)

    def __hash__(self) -> int:
        return hash(frozenset(self.priors))


def with_defaults(prior: Prior, defaults: Mapping[Any, Prior], columns: Features) -> Prior:
    """``prior`` for the other columns, and these for the terms that it does not name itself. Earlier keys come
    first."""
    if not defaults:
        return prior
    own = prior if isinstance(prior, Blocks) else Blocks({}, prior)
    rest = np.zeros(columns.count, dtype=bool)
    rest[own._find_columns(columns.count, columns)[-1]] = True
    added = {}
    for key, default in defaults.items():
        if rest[places := np.concatenate([columns.places_of("Blocks", name) for name in _names_in(key)])].all():
            added[key], rest[places] = default, False
    return Blocks(own.priors | added, own.rest)


def set_apart(prior: Prior, key: Any, own: Prior, columns: Array, count: int) -> Blocks:
    """A matched prior, with these columns of its ``rest`` in a block of their own."""
    blocks = prior if isinstance(prior, Blocks) else Blocks({}, prior).at_columns([np.arange(count)])
    assert blocks.columns is not None
    *named, rest = blocks.columns
    kept = np.flatnonzero(~np.isin(rest, columns))
    others = blocks.rest.take(kept) if kept.size else blocks.rest
    return Blocks(blocks.priors | {key: own}, others).at_columns([*named, columns, rest[kept]])


def rest_of(prior: Prior, count: int) -> tuple[Prior, Array]:
    """The prior of the columns that no key of a matched prior names, and those columns."""
    if isinstance(prior, Blocks) and prior.columns is not None:
        return prior.rest, prior.columns[-1]
    return prior, np.arange(count)


def _names_in(key: Any) -> tuple[str, ...]:
    return tuple(part for part in (key if isinstance(key, tuple) else [key]) if isinstance(part, str))


def _matched(part: Block, listed: tuple[str, ...], columns: Features) -> Prior:
    try:
        return part.prior.matched(columns.take(part.columns, listed))
    except ValueError as error:
        raise ValueError(f"in the block {part.name or 'rest'!r}, {error}") from None


def _numbers(key: Any) -> Array | None:
    """None for a key of names."""
    if isinstance(key, range):
        return np.array(key[: 10**8], dtype=int)
    parts = key if isinstance(key, tuple) else (key,)
    return None if isinstance(parts[0], str) else np.array(parts, dtype=int)


def _name_of(key: Any) -> str:
    parts = key if isinstance(key, tuple) else (key,)
    if isinstance(key, range):
        return f"columns_{key.start}_to_{key.stop - 1}"
    if parts and all(isinstance(part, int | np.integer) and not isinstance(part, bool) for part in parts):
        name = "_".join(map(str, ["column" + "s" * (len(parts) > 1), *parts]))
    elif parts and all(isinstance(part, str) and part for part in parts):
        name = "_".join(parts).removesuffix("~")
    else:
        raise TypeError(f"a key of Blocks is a name, a tuple of names or a range of column numbers; got {key!r}")
    name = name if len(name) <= _LONGEST_NAME or len(parts) == 1 else f"{parts[0]}_and_{len(parts) - 1}_more"
    return name.replace("/", "_")  # ArviZ and netCDF would read it as a path.


def _shown(key: Any) -> str:
    return f"({key[0]!r}, ..., {key[-1]!r})" if isinstance(key, tuple) and len(key) > 5 else repr(key)
