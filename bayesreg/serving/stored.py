"""What all scorers share: their JSON."""

import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, ClassVar

from bayesreg.guards import arguments
from bayesreg.guards.arguments import Immutable
from bayesreg.guards.files import replacing

# Version 2 added several classes, and 3 the required features. Only the kinds that 4 added are written in it.
FORMAT, VERSION, NEWEST = "bayesreg.Scorer", 3, 4


class Stored(Immutable):
    classes: tuple[Any, ...] | None
    to_dict: Callable[..., dict[str, Any]]
    from_dict: ClassVar[Callable[..., Any]]
    _KINDS: ClassVar[dict[str, Any]] = {}

    def __init_subclass__(cls, key: str = "") -> None:
        """Its JSON is told by having that ``key``, and none of a later kind."""
        if key:
            Stored._KINDS[key] = cls

    def to_json(self) -> str:
        """The scorer as JSON text, from which every number comes back exactly.

        Returns
        -------
        str

        Examples
        --------
        >>> import bayesreg as br
        >>> scorer = br.Model([[0], [1], [2]], [0, 2, 4], br.Laplace(1.0)).map().scorer()
        >>> "x0" in scorer.to_json()
        True
        """
        if not all(isinstance(label, str | int | float) for label in self.classes or ()):
            raise TypeError(f"JSON cannot hold the classes {self.classes!r}; fit with text or numbers as labels")
        return json.dumps(self.to_dict(), separators=(",", ":"))

    @classmethod
    def from_json(cls, text: str | bytes) -> Any:
        """The scorer that ``to_json`` wrote.

        Parameters
        ----------
        text : str

        Returns
        -------
        Scorer, ClassScorer or CompoundScorer

        Examples
        --------
        >>> import bayesreg as br
        >>> scorer = br.Model([[0], [1], [2]], [0, 2, 4], br.Laplace(1.0)).map().scorer()
        >>> round(br.serving.Scorer.from_json(scorer.to_json()).score({"x0": 3}), 6)
        5.0
        """
        try:
            stored = json.loads(text)
        except ValueError as error:
            raise ValueError(f"the scorer is damaged, or not JSON ({error}); save it again") from None
        if not isinstance(stored, dict) or stored.get("format") != FORMAT:
            raise ValueError("this JSON is not a scorer; write one with mode.scorer().save(path)")
        version = stored.get("version")
        if isinstance(version, int) and version > NEWEST:
            raise ValueError(f"the scorer has format version {version}, newer than {NEWEST}; upgrade bayesreg")
        try:
            arguments.whole_number("version", version, 1)
            kind = Stored._KINDS[next((key for key in reversed(Stored._KINDS) if key in stored), "coef")]
            return (cls if issubclass(cls, kind) else kind).from_dict(stored)
        except KeyError as error:
            raise ValueError(f"the scorer is damaged (it lacks {error}); save it again") from None
        except (TypeError, ValueError, OverflowError) as error:
            raise ValueError(f"the scorer is damaged ({error}); save it again") from None

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the JSON. A reader of ``path`` sees the old file or the new one, never a part.

        Parameters
        ----------
        path : str or path

        Examples
        --------
        >>> import bayesreg as br
        >>> scorer = br.Model([[0], [1], [2]], [0, 2, 4], br.Laplace(1.0)).map().scorer()
        >>> scorer.save("scorer.json")
        """
        with replacing(path) as draft:
            draft.write_text(self.to_json(), encoding="utf-8")

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Any:
        """The scorer that ``save`` wrote.

        Parameters
        ----------
        path : str or path

        Returns
        -------
        Scorer, ClassScorer or CompoundScorer

        Examples
        --------
        >>> import bayesreg as br
        >>> scorer = br.Model([[0], [1], [2]], [0, 2, 4], br.Laplace(1.0)).map().scorer()
        >>> scorer.save("scorer.json")
        >>> round(br.serving.Scorer.load("scorer.json").score({"x0": 3}), 6)
        5.0
        """
        try:
            return cls.from_json(Path(path).read_bytes())
        except ValueError as error:
            raise ValueError(f"{os.fspath(path)}: {error}") from None
