"""The flags that several commands share."""

import argparse
import codecs
import math
import re
from collections.abc import Callable, Collection, Iterator
from importlib import import_module
from pathlib import Path

from bayesreg.core.registry import FAMILIES, PRIORS, Registry
from bayesreg.guards import limits
from bayesreg.responses import ROLES


class _Registered(Collection[str]):
    """The names in a registry. Filling it loads numba, so that waits until a name is checked or shown."""

    def __init__(self, package: str, registry: Registry) -> None:
        self.package, self.registry = package, registry

    def filled(self) -> Registry:
        import_module(self.package)
        return self.registry

    def __contains__(self, name: object) -> bool:
        return name in self.filled()

    def __iter__(self) -> Iterator[str]:
        return iter(self.filled())

    def __len__(self) -> int:
        return len(self.filled())


_FAMILIES, _PRIORS = _Registered("bayesreg.families", FAMILIES), _Registered("bayesreg.priors", PRIORS)


def number(what: str, holds: Callable[[float], bool], kind: type = float) -> Callable[[str], float]:
    def parse(text: str) -> float:
        try:
            if math.isfinite(value := kind(text)) and holds(value):
                return value
        except (ValueError, OverflowError):
            pass
        raise argparse.ArgumentTypeError(f"must be {what}, got {text!r}")

    return parse


def whole(least: int, most: float = math.inf) -> Callable[[str], float]:
    span = f"from {least}" + (f" to the limit of {most:,}" if most < math.inf else "")
    return number(f"a whole number {span}", lambda value: least <= value <= most, int)


def _prior(text: str) -> str:
    for name, prior in _PRIORS.filled().items():
        if text.lower() in (name.replace("-", ""), name.replace("-", "_"), *prior.aliases):
            return name
    return text.lower()


def _family(text: str) -> str:
    word = text.lower().replace("-", "_")
    return next((name for name, family in _FAMILIES.filled().items() if word in family.aliases), word)


def _sigma(text: str) -> float | str:
    return text if "~" in text else number("positive, or a formula that begins with ~", lambda value: value > 0)(text)


def _bound(text: str) -> float | None:
    return None if text.lower() == "none" else number("a number, or none", lambda value: True)(text)


def _encoding(text: str) -> str:
    try:
        "a".encode(text)
    except LookupError:
        raise argparse.ArgumentTypeError(f"{text!r} is not a text encoding; try cp1252 or utf-16") from None
    return "utf-8-sig" if codecs.lookup(text).name == "utf-8" else text


def _separator(text: str) -> str:
    text = {"tab": "\t", r"\t": "\t", "space": " "}.get(text, text)
    if len(text) != 1 or text in '"\r\n':
        raise argparse.ArgumentTypeError(f"must be one character, tab or space; got {text!r}")
    return text


def _missing_mark(text: str) -> str:
    """A saved fit does not hold these marks, and predict would take a forgotten -999 for a value without a word."""
    if re.fullmatch(r"\s*[-+]?[\d.,]*\d\s*", text):
        raise argparse.ArgumentTypeError(f"takes words, got the number {text!r}; empty those cells in the file")
    return text


def add_columns(group: argparse._ActionsContainer, flag: str, purpose: str) -> None:
    group.add_argument(flag, metavar="COLUMNS", nargs="+", action="extend", default=[], help=purpose)


def add_saved_fit(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", type=Path, help="a model.nc from fit or from save(), or its folder")


def saved_fit(options: argparse.Namespace) -> Path:
    path = options.model / "model.nc" if options.model.is_dir() else options.model
    if not path.is_file():
        raise FileNotFoundError(f"there is no file {str(path)!r}; give the model.nc that bayesreg fit wrote")
    return path


def add_file(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("data", type=Path, help="CSV, TSV, Parquet, Excel or svmlight; or a folder of Parquet files")
    add = parser.add_argument_group("reading the file").add_argument
    add("--format", choices=("csv", "parquet", "excel", "svmlight"), help="default: from the file's extension")
    add("--separator", type=_separator, metavar="CHAR", help="default: whichever of , ; | tab and space fits")
    add("--decimal", choices=("point", "comma"), help="default: the mark that the numbers show")
    add("--na-values", type=_missing_mark, metavar="TEXT", nargs="+", action="extend", default=[],
        help="words that mark a missing value in any column, such as NA")  # fmt: skip
    add("--encoding", type=_encoding, default="utf-8", metavar="NAME", help="of a text file (default: utf-8)")
    add("--scheduler", metavar="ADDRESS", help="of a Dask cluster that is to read a folder (default: this machine)")
    add("--sheet", metavar="NAME", help="of a workbook (default: the first that has the columns)")


def add_model(parser: argparse.ArgumentParser) -> argparse._ArgumentGroup:
    """Returns the group for the command's own flags about the model."""
    columns = parser.add_argument_group("columns (several may be separated by commas or spaces)")
    add = columns.add_argument
    add("--target", metavar="COLUMN", help="what to predict; needed for all but svmlight files")
    add("--formula", metavar="TEXT", help="or the whole model, as in 'y ~ a * b + s(age) + (1 | site)'")
    add_columns(
        columns, "--treatment", "the question is about these: they are not shrunk, nor biased by shrinking others"
    )
    add_columns(columns, "--ignore", "leave these out, such as identifiers")
    add_columns(columns, "--categorical", "numbers that are codes; 'all' for every feature")
    add_columns(columns, "--numeric", "quantities that would be taken as codes, such as 007")
    add("--weights", metavar="COLUMN", help="each row's precision, as 1 / variance; or the trials behind proportions")
    add("--frequency", metavar="COLUMN", help="how many copies of itself each row stands for")
    for role in ROLES.values():
        add(f"--{role.name}", metavar="COLUMN", help=role.help)
    offsets = columns.add_mutually_exclusive_group()
    offsets.add_argument("--offset", metavar="COLUMN", help="added to the linear predictor")
    offsets.add_argument("--exposure", metavar="COLUMN", help="for counts: its logarithm is the offset")
    add("--missing", choices=("raise", "drop", "indicate"), default="raise",
        help="stop at missing values (default), drop their rows, or model them with indicators")  # fmt: skip
    model = parser.add_argument_group("model")
    add = model.add_argument
    add("--family", type=_family, choices=_FAMILIES, metavar="NAME",
        help="%(choices)s. Default: from the target; for counts and amounts, what predicts best")  # fmt: skip
    add("--event", metavar="LABEL", help="which of two labels is the event (default: the later in sort order)")
    add("--prior", type=_prior, choices=_PRIORS, metavar="NAME",
        help="%(choices)s (default: adaptive-laplace; for one strength or a path, laplace, the lasso)")  # fmt: skip
    add("--l1-ratio", type=number("from 0 to 1", lambda value: 0 <= value <= 1), metavar="R",
        help="the elastic net's l1 / (l1 + l2) (default: 0.5, or learned with the strength)")  # fmt: skip
    add("--power", type=float, metavar="Q", help="the bridge prior's, up to 2")
    add("--sigma", type=_sigma, help="the noise sd, or a formula for its logarithm such as '~ age' (default: learned)")
    add("--zero", metavar="FORMULA", help="for counts and gamma: the log odds of an extra zero, such as '~ 1'")
    add("--censor", type=_bound, nargs=2, metavar=("LOW", "HIGH"),
        help="a target at one of these bounds is known only to lie beyond it; either may be none")  # fmt: skip
    add("--order", nargs="+", metavar="LABEL", help="the target's labels from the lowest, which makes it ordinal")
    add(
        "--shape",
        type=number("positive", lambda value: value > 0),
        help="of a negative binomial or gamma (default: learned)",
    )
    add("--df", type=number("positive", lambda value: value > 0), help="of Student's t (default: learned)")
    add("--ties", choices=("efron", "breslow"), help="for cox (default: efron)")
    add("--standardize", action=argparse.BooleanOptionalAction,
        help="every numeric column, or none (default: all, but for 0/1 columns under a learned strength)")  # fmt: skip
    add("--seed", type=whole(0), default=0, metavar="N", help="default: 0")
    add_file(parser)
    return model


def add_strengths(group: argparse._ArgumentGroup) -> None:
    add = group.add_mutually_exclusive_group().add_argument
    add(
        "--points",
        type=whole(2, limits.MOST_STRENGTHS),
        default=100,
        metavar="N",
        help="how many strengths (default: 100)",
    )
    add("--strengths", type=number("positive", lambda value: value > 0), nargs="+", metavar="S", help="or which")
