"""Predict new rows from a saved fit, with intervals, as CSV."""

import argparse
import shutil
import sys
import tempfile
from collections import Counter
from functools import partial
from pathlib import Path
from typing import Any

from bayesreg.cli import flags
from bayesreg.cli.console import progress, say
from bayesreg.cli.output import check_destinations, csv_file, write_all, write_csv
from bayesreg.messages import front_end
from bayesreg.messages.labels import counted, listing, printable

_MOST_REMARKS = 10


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    flags.add_saved_fit(parser)
    flags.add_file(parser)
    add("--out", type=Path, metavar="PATH", help="default: standard output. For a folder, a folder")
    add("--prob", type=flags.number("between 0 and 1", lambda value: 0 < value < 1), default=0.95, metavar="P",
        help="the intervals' probability (default: 0.95)")  # fmt: skip
    add("--interval", choices=("observation", "mean"),
        help="what they bound (default: an observation, but for classes and hazards what is predicted)")  # fmt: skip
    add("--offset", metavar="COLUMN", help="default: the column that the fit used")
    add("--times", type=flags.number("zero or positive", lambda value: value >= 0), nargs="+", metavar="T",
        help="for survival times: also the probability of lasting beyond each")  # fmt: skip
    flags.add_columns(parser, "--keep", "copy these to the output, such as identifiers")


def run(options: argparse.Namespace) -> None:
    path = flags.saved_fit(options)
    in_parts = options.data.is_dir()
    if in_parts and options.out is None:
        raise ValueError("a folder's predictions are written in parts; give --out with a folder for them")
    if options.out and not in_parts:
        check_destinations([options.out], options.data, path)

    from bayesreg.analysis.checks.checking import problems
    from bayesreg.results.posterior import Posterior
    from bayesreg.results.storage import load

    fit = load(path)
    if isinstance(fit, Posterior):  # Before the new file is read, as any rows named are the training file's.
        front_end.locate_rows(lambda row: f"training record {row + 1}")
        for trouble in fit.troubles + problems(fit.training, fit.findings):
            say(f"Warning, from the fit: {trouble}")
        front_end.locate_rows(lambda row: f"record {row + 1}")
    if in_parts:
        _predict_folder(fit, options)
    elif options.out:
        write_all({options.out: csv_file(*_output(fit, options))})
    else:
        write_csv(sys.stdout, *_output(fit, options))


def _output(fit: Any, options: argparse.Namespace, table: Any = None) -> tuple[list[str], Any]:
    """The header and the rows."""
    from bayesreg.cli.new_rows import read_new_rows

    X, offset, kept = read_new_rows(options, fit.training, table)
    columns = _predictions(fit, X, offset, options)
    return [*kept, *columns], zip(*kept.values(), *(values.tolist() for values in columns.values()), strict=True)


def _predict_folder(fit: Any, options: argparse.Namespace) -> None:
    """One CSV file for each Parquet file, which the workers write. Earlier ones are replaced once all are written."""
    from bayesreg.cli.folder import Folder
    from bayesreg.messages.progress import Progress

    folder, out = Folder(options.data), options.out.resolve()
    names = _output_names([part.place.name for part in folder.parts])
    outputs = {source: out / name for source, name in names.items()}
    check_destinations(outputs.values())
    out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".", dir=out) as draft, Progress("Predicting"):
        pieces = {part.place: Path(draft, f"{k}.csv") for k, part in enumerate(folder.parts)}
        remarks = folder.each(partial(_predict_part, fit, options, pieces))
        for source, file in _joined(pieces).items():
            outputs[source].parent.mkdir(parents=True, exist_ok=True)
            file.replace(outputs[source])
    if others := sorted({file.relative_to(out).as_posix() for file in out.rglob("*.csv")} - set(names.values())):
        say(f"Warning: {options.out} also holds {listing(others, 3)}, which this run did not write.")
    general = [line for line in remarks[0] if all(line in own for own in remarks)]
    local = [
        f"In {part.place.name}: {line}"
        for part, own in zip(folder.parts, remarks, strict=True)
        for line in dict.fromkeys(own)
        if line not in general
    ]
    for line in (
        general + local[:_MOST_REMARKS] + [f"And {len(local) - _MOST_REMARKS} more."] * (len(local) > _MOST_REMARKS)
    ):
        say(line)
    progress(printable(f"Wrote {counted(folder.starts[-1], 'row')} to {options.out}, in {counted(len(names), 'file')}"))


def _output_names(sources: list[str]) -> dict[str, str]:
    """shop=1/part.10.parquet gives shop=1/part.10.csv. Files that differ only in their endings keep those."""
    from bayesreg.cli.formats import PARQUET_ENDING

    stems = {source: PARQUET_ENDING.sub("", source) for source in sources}
    uses = Counter(stems.values())
    return {source: f"{stem if uses[stem] == 1 else source}.csv" for source, stem in stems.items()}


def _joined(pieces: dict[Any, Path]) -> dict[str, Path]:
    """A large file is predicted in several pieces. This appends the later ones to the first, which has the header."""
    files: dict[str, Path] = {}
    for place, piece in pieces.items():
        if (first := files.setdefault(place.name, piece)) != piece:
            with first.open("ab") as whole, piece.open("rb") as rest:
                shutil.copyfileobj(rest, whole)
            piece.unlink()
    return files


def _predict_part(fit: Any, options: argparse.Namespace, files: dict[Any, Path], part: Any) -> list[str]:
    """Returns what there is to say of it."""
    said: list[str] = []
    with part.place.speaking(said):
        header, rows = _output(fit, options, part.read())
        csv_file(header if part.place.first == 1 else [], rows)(files[part.place])
    return said


def _predictions(fit: Any, X: Any, offset: Any, options: argparse.Namespace) -> dict[str, Any]:
    training, family, predicted = fit.training, fit.training.family, fit.predict(X, offset)

    def named(name: str, values: Any) -> dict[str, Any]:
        return (
            dict(zip([f"{name}[{each}]" for each in training.class_names], values.T, strict=True))
            if values.ndim == 2
            else {name: values}
        )

    columns = {"prediction": predicted}
    if training.class_names:
        say("The prediction is the likeliest class; the probability of each follows.")
        columns = {"prediction": fit.classes[predicted.argmax(axis=1)]} | named("probability", predicted)
    elif training.classes is not None:
        say(f"Predictions are the probability of {training.classes[1]!r}.")
    elif family.has_baseline:
        say("Predictions are hazards, relative to a row at the training means. --times gives the survival too.")
    if options.times and not family.response.is_time:
        raise ValueError(f"--times needs a fit of survival times, and this one is {training.family.name}; leave it out")
    if not hasattr(fit, "predict_interval"):
        say("This fit is a mode alone, so there are no intervals; for those, fit without --mode-only.")
    else:
        kind = options.interval or ("mean" if family.response.is_label or family.has_baseline else "observation")
        bounded = "a new observation" if kind == "observation" else "the mean response"
        bounded = bounded if kind == "observation" or not (family.classes or family.has_baseline) else "each prediction"
        if kind == "observation" and training.family.weights_are_precisions:
            if column := training.column_in(X, "weights"):
                bounded += f" with the weight in {column!r}"
            elif training.mean_weight != 1 or "weights" in training.weight_columns:
                bounded += f" with the mean training weight, {training.mean_weight:.4g}"
        approximate = "approximate " * fit.run.approximate
        say(f"lower, upper: the {approximate}{100 * options.prob:g}% interval of {bounded}.")
        ends = fit.predict_interval(X, options.prob, kind, offset)
        columns |= named("lower", ends[..., 0]) | named("upper", ends[..., 1])
        columns |= {} if fit.mode is None else named("mode", fit.mode.predict(X, offset))
    if options.times:
        curves = fit.survival(X, options.times, offset=offset, prob=options.prob)
        parts = {"survival": curves.curves, "survival_lower": curves.lower, "survival_upper": curves.upper}
        for k, time in enumerate(options.times):
            columns |= {f"{name}[{time:g}]": each[:, k] for name, each in parts.items() if each is not None}
    return columns
