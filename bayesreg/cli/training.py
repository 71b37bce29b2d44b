"""From a file and flags to a model, saying each thing that was chosen for the user."""

import argparse
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bayesreg import priors
from bayesreg.cli.cells import Cells, describe_gaps, log_exposure, read_cells
from bayesreg.cli.console import progress, say
from bayesreg.cli.family import better_fitting, evident_family, make_family, mended_reason, require_labels
from bayesreg.cli.features import read_features
from bayesreg.cli.folder import Folder, Part
from bayesreg.cli.formats import format_of, read_svmlight, read_table
from bayesreg.cli.formula import read_formula, read_needs, response_values
from bayesreg.cli.table import Table, fold
from bayesreg.core.registry import FAMILIES, PRIORS
from bayesreg.fitting.remedies import Improvement, follow_remedies
from bayesreg.guards.arguments import Array
from bayesreg.guards.limits import require_memory
from bayesreg.inputs.computed import columns_behind
from bayesreg.inputs.profile import training_profile
from bayesreg.inputs.terms import as_number
from bayesreg.inputs.text import MISSING_MARKS, are_dates
from bayesreg.messages import front_end
from bayesreg.messages.labels import listing
from bayesreg.model import Model
from bayesreg.priors.adaptive_laplace import default_prior
from bayesreg.responses import ROLES

_ROLES = "weights", "frequency", "offset", "exposure"  # Besides those of the responses.
_BYTES_PER_COLUMN = 1000  # Names, tables and working vectors.


def build_model(
    options: argparse.Namespace, prior: priors.Prior, table: Table | None = None, mends: bool = False
) -> Model:
    """If it ``mends``, a likelihood that no flag settles may become one that the checks name."""
    progress("Reading the data...")
    read_formula(options)
    X, y, settings = _svmlight(options) if format_of(options) == "svmlight" else _frame(options, table)
    family, reason = evident_family(y, options)
    if not FAMILIES[family].response_type.is_label and isinstance(y, pd.Categorical):
        raise ValueError(f"--family {family} needs numbers, but the target has {listing(list(y.categories), 3)}")
    event = options.event if isinstance(y, pd.Categorical) else _numeric_event(options.event)
    # Unlike Model, the command line standardises under a given strength too, as a file's columns come in any units.
    unasked = None if prior.is_learned else settings.pop("standardize", True)
    settings["standardize"] = unasked if options.standardize is None else options.standardize
    y, settings = settings.pop("y", y), settings | {"event": event}

    def make(choice: dict[str, Any]) -> Model:
        """The ``choice`` has a family's name, and any of its modifiers."""
        own: dict[str, Any] = settings | choice | {"family": make_family(choice["family"], options)}
        return (
            Model(X, y, prior, **own)
            if options.formula is None
            else Model.from_formula(options.formula, X, prior, **own)
        )

    given = {flag: value for flag in ("sigma", "zero", "censor") if (value := getattr(options, flag)) is not None}
    model, steps = make({"family": family} | given), list[Improvement]()
    if not reason:
        spec, reason = better_fitting(model.specification)
        model = Model.from_specification(spec)
    is_settled = options.family or given or options.df or options.shape
    if mends and not is_settled and not model.specification.data.family.response.is_time:
        first = model.family
        spec, steps = follow_remedies(model.specification, lambda choice: make(choice).specification)
        model, reason = Model.from_specification(spec), mended_reason(first, steps) if steps else reason
    data = model.specification.data
    scaling = "not standardised" if model.standardize is False else "numeric ones standardised"
    copies = f" (standing for {data.repeated_count:,})" if data.repeated_count > data.weighted_count else ""
    say(f"Data: {data.shape[0]:,} rows{copies} and {data.shape[1]:,} features, {scaling}.")
    events = "" if data.classes is None else f" The event is {data.classes[1]!r}."
    events = f" The classes are {listing(list(data.family.classes), 12)}." if data.family.classes else events
    modifiers = "".join(f" with {front_end.option(*each)}" for each in data.family.modifiers.items())
    say(f"Family: {model.family}{modifiers}, {reason}.{events}")
    return model


def make_prior(options: argparse.Namespace, strength: float | None) -> priors.Prior:
    """A strength of None is learned."""
    name, ratio = options.prior or "laplace", options.l1_ratio
    if (options.power is None) == (name == "bridge"):
        raise ValueError("--prior bridge and --power go together, as in --prior bridge --power 1.2")
    if ratio is not None and (name != "elastic-net" or strength is None):
        raise ValueError("--l1-ratio splits the strength of an elastic net; give --prior elastic-net and --strength")
    if options.prior is None and strength is None:
        return default_prior()
    if not (prior := PRIORS[name](**({} if options.power is None else {"power": options.power}))).has_mode:
        if strength is not None or getattr(options, "mode_only", False):
            raise ValueError(
                f"--prior {name} has no mode and learns its scale; use fit without --strength or --mode-only"
            )
        return prior
    if strength is None:
        return prior
    moving = [row.name for row in prior.strengths if row.name not in prior.held_on_paths and not row.is_shape]
    shares = [1 / len(moving)] * len(moving) if ratio is None else [ratio, 1 - ratio]
    return prior.replace(**{name: share * strength for name, share in zip(moving, shares, strict=True)})


def _numeric_event(event: str | None) -> float | None:
    value = None if event is None else {"true": 1.0, "false": 0.0}.get(event.lower(), as_number(event))
    if event is not None and value is None:
        raise ValueError(f"--event {event!r} is not a value of the target, which holds numbers")
    return value


def _svmlight(options: argparse.Namespace) -> tuple[Any, Array, dict[str, Any]]:
    for flag in ("formula", "treatment", "ignore", "categorical", "numeric", "order", *_ROLES, *ROLES):
        if getattr(options, flag):
            raise ValueError(f"--{flag} names columns, and an svmlight file has no names; leave it out")
    X, y = read_svmlight(options.data)
    require_memory(_BYTES_PER_COLUMN * X.shape[1], f"a file with indices up to {X.shape[1] - 1:,}", "renumber them")
    # As for categories: standardising would give the rarest indicators the widest priors.
    return X, y, {"standardize": False} if np.isin(X.data, (0, 1)).all() else {}


def _frame(options: argparse.Namespace, table: Table | None) -> tuple[Any, Any, dict[str, Any]]:
    if options.target is None:
        raise ValueError("--target is missing; give the name of the column to predict, or --formula")
    folder = Folder(options.data) if options.data.is_dir() else None
    table = folder.sample(options.target) if folder else table or read_table(options, [options.target])
    given = {flag: getattr(options, flag) for flag in ("target", *_ROLES, *ROLES)}
    behind = {flag: columns_behind(name, table.columns) for flag, name in given.items() if name is not None}
    computed = {flag: given[flag] for flag, names in behind.items() if names != [given[flag]]}
    roles = {flag: table.find(given[flag], f"--{flag}") for flag in behind if flag not in computed}
    inputs = [table.find(name, given[flag]) for flag in computed for name in behind[flag]]
    if len(set(roles.values())) < len(roles):
        raise ValueError(f"{' and '.join(f'--{flag}' for flag in roles)} must name different columns")
    unused = {*roles.values(), *table.find_all(options.ignore, "--ignore")}
    everything = options.categorical == ["all"] and not table.has("all")
    declared = set() if everything else set(table.find_all(options.categorical, "--categorical"))
    numeric = set(table.find_all(options.numeric, "--numeric"))
    if both := sorted(declared & numeric):
        raise ValueError(f"--categorical and --numeric both name {listing(both)}; choose one")
    features = [name for name in table.columns if name not in unused]
    needs = None if options.formula is None else read_needs(options.formula, table, [*unused, *inputs])
    if needs is not None:
        features = list(dict.fromkeys([*needs.features, *needs.response.columns[1:], *inputs]))
        declared, numeric = declared | needs.groups, numeric - needs.groups
    for formula in (each for each in (options.sigma, options.zero) if str(each).lstrip().startswith("~")):
        further = read_needs(f"`{roles['target']}` {formula}", table, [*unused, *inputs])
        features = list(dict.fromkeys([*features, *further.features]))
        declared, numeric = declared | further.groups, numeric - further.groups
    if needs is None and (
        index := [name for name in features if table.stored_as.get(name) == "index" and name not in declared | numeric]
    ):
        say(f"Left out {listing(index)}, the file's index. To fit it, name it in --numeric or --categorical.")
        features = [name for name in features if name not in index]
    if needs is None and not features:
        raise ValueError("no column is left to predict from; check --ignore and --separator")
    declared = set(features) - numeric if everything else declared
    cells = read_cells(table, [*roles.values(), *(name for name in features if name not in declared)], options)
    columns = read_features(cells, features, declared, numeric)
    target = roles.pop("target")
    labelled = table.stored_as.get(target) == "category" and bool(cells.sample(target)) and target not in numeric
    takes_order = options.family is None or FAMILIES[options.family].response_type.is_ordered
    is_ordered = bool(options.order) or (target in table.ordered and takes_order)
    y = _target(
        cells, target, target in declared or labelled or is_ordered, "ordinal" if is_ordered else options.family
    )
    y = _in_order(y, options) if is_ordered else y
    others = {
        name: cells.levels(name) if flag in ROLES and ROLES[flag].is_label else cells.numbers(name)
        for flag, name in roles.items()
    } | {target: y}
    if table.whole:
        _check_gaps(cells, options.missing, columns, others)
    reading = _Reading({name: cells.read_as[name] for name in columns | others}, cells.mark, options.na_values)
    if exposure := roles.pop("exposure", None):
        roles["offset"] = f"log({exposure})"  # The name tells predict how to make it.
        if table.has(roles["offset"]):
            raise ValueError(f"the file has {roles['offset']!r} too; give it as --offset, and --ignore {exposure!r}")
        others[roles["offset"]] = log_exposure(table, exposure, others.pop(exposure))
    frame = pd.DataFrame(columns | others)
    if needs is not None and needs.response.source == "expression":
        y = response_values(needs.response, frame)
    if folder:
        front_end.locate_rows(folder.where)
        frame = folder.frames(partial(reading.frame_of, exposure), frame)
    treatment = table.find_all(options.treatment, "--treatment") or None
    return frame, y, roles | computed | {"y": target, "missing": options.missing, "treatment": treatment}


class _Reading(NamedTuple):
    """How a sample's columns were read, so that every part of the folder is read alike."""

    columns: dict[str, Collection[str] | None]
    mark: str
    na_values: list[str]

    def frame_of(self, exposure: str | None, part: Part) -> pd.DataFrame:
        cells = Cells(part.read(self.columns), self.mark, self.na_values)
        columns = {
            name: cells.numbers(name) if gaps is None else cells.levels(name, gaps)
            for name, gaps in self.columns.items()
        }
        if exposure:
            columns[f"log({exposure})"] = log_exposure(cells.table, exposure, columns.pop(exposure))
        return pd.DataFrame(columns, copy=False)


def _target(cells: Cells, name: str, declared: bool, family: str | None) -> Any:
    if not declared and (are_dates(cells.sample(name)) or cells.holds_numbers(name)):
        return cells.numbers(name, ", or name the column in --categorical if it has labels")
    labels = cells.levels(name)
    if len(labels.categories) > 2:
        labels = cells.levels(name, MISSING_MARKS)
    takes_many = (
        family is not None and FAMILIES[family].response_type.is_label and not FAMILIES[family].response_type.has_event
    )
    if len(labels.categories) > 2 and not takes_many:
        require_labels(name, labels, family)
    return labels


def _in_order(labels: pd.Categorical, options: argparse.Namespace) -> pd.Categorical:
    """As --order has them, or else as the file does. Two labels that the file orders are just two classes."""
    if not options.order:
        return labels.as_ordered() if len(labels.categories) > 2 or options.family else labels
    words = options.order if len(options.order) > 1 else options.order[0].split(",")
    order = [_match(word.strip(), labels.categories) or word for word in words]
    if unplaced := [label for label in labels.categories if order.count(label) != 1]:
        raise ValueError(f"--order must have each of the target's labels once, which is not so of {listing(unplaced)}")
    return labels.set_categories(list(dict.fromkeys(order)), ordered=True)


def _check_gaps(cells: Cells, missing: str, features: dict[str, Any], others: dict[str, Any]) -> None:
    """``Model`` checks too, but cannot name the line of the file."""
    if missing != "drop" and (gaps := describe_gaps(cells.table, others)):
        raise ValueError(f"{gaps}; fill them, or give --missing drop to leave those rows out")
    if missing == "raise" and (gaps := describe_gaps(cells.table, features)):
        raise ValueError(
            f"{gaps}; give --missing indicate to model the gaps, or --missing drop to leave those rows out"
        )


def with_reported_references(model: Model, pairs: Sequence[str]) -> Model:
    """--reference COLUMN=LEVEL. Every level keeps its column, so the fit is the same. The saved fit remembers it."""
    if not pairs:
        return model
    data = model.specification.data
    profile = training_profile(data)
    chosen: dict[str, str] = {}
    for pair in pairs:
        column, level = _read_reference(pair, profile.levels)
        if chosen.setdefault(column, level) != level:
            raise ValueError(f"--reference gives {column!r} both {chosen[column]!r} and {level!r}; choose one")
    encoding = replace(data.encoding, references=data.encoding.references | chosen)
    return Model.from_specification(model.specification.replace(data=data.with_encoding(encoding)))


def _read_reference(pair: str, levels: Mapping[str, Mapping[str, float]]) -> tuple[str, str]:
    """Either name may hold an equals sign of its own."""
    splits = [(_match(pair[:k], levels), pair[k + 1 :]) for k, letter in enumerate(pair) if letter == "="]
    if not (named := [(column, level) for column, level in splits if column is not None]):
        known = f"the categories are {listing(list(levels), 10)}" if levels else "there are none"
        raise ValueError(
            f"--reference {pair!r} must be COLUMN=LEVEL for a category, and {known}; --categorical makes numbers one"
        )
    for column, level in named:
        if (found := _match(level, levels[column])) is not None:
            return column, found
    raise ValueError(
        f"--reference gives {column!r} the level {level!r}, which no fitted row has; choose one of "
        f"{listing(list(levels[column]), 10)}"
    )


def _match(word: str, names: Iterable[str]) -> str | None:
    alike = [name for name in names if fold(name) == fold(word)]
    return word if word in alike else alike[0] if len(alike) == 1 else None
