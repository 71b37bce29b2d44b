"""From the arguments of ``effects`` and ``effect_draws`` to their data frames."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from bayesreg.analysis.effects.table import Drawn, Fitted, Population, has_ratios, rows_needed, work_out
from bayesreg.analysis.influence import Dependence, Jackknife, RobustIntervals
from bayesreg.guards import arguments, limits
from bayesreg.guards.arguments import Array
from bayesreg.inputs.arrays import as_dense
from bayesreg.inputs.origin import Origin
from bayesreg.inputs.references import checked_references
from bayesreg.messages.progress import Progress
from bayesreg.records.training import rows_for
from bayesreg.rendering.frames import NotedFrame

if TYPE_CHECKING:
    from bayesreg.results.mode import Mode
    from bayesreg.results.posterior import Posterior

_MOST_SUBGROUPS = 100


class EffectsRequest(NamedTuple):
    """The arguments of ``Fit.effects``."""

    X: Any
    columns: Any
    scale: str
    reference: Any
    prob: float
    by: Any
    robust: bool
    cluster: Any
    lags: int


class _Part(NamedTuple):
    """The effects within one subgroup. Those of the class that the others are set against are not ``kept``."""

    drawn: Drawn
    index: pd.Index
    kept: Array
    labels: dict[str, Any]  # The columns that come before the figures.


def effects_table(fit: Mode | Posterior, request: EffectsRequest) -> pd.DataFrame:
    fitted, robust = Fitted.of(fit), _robust_intervals(fit, request)
    with Progress("Working out the effects"):
        frames = [
            pd.DataFrame(part.labels | part.drawn.figures(fitted, request.prob, robust), part.index)[part.kept]
            for part in _parts(fitted, request)
        ]
    return NotedFrame(pd.concat(frames))


def effect_draws(posterior: Posterior, request: EffectsRequest) -> pd.DataFrame:
    robust, draws, frames = _robust_intervals(posterior, request), posterior.flat, list[pd.DataFrame]()
    for part in _parts(Fitted.of(posterior), request):
        count = len(part.index) + sum(frame.shape[1] for frame in frames)
        limits.require_memory(
            24 * count * draws.draws, f"{draws.draws:,} draws of {count:,} effects", "give fewer columns="
        )
        values = np.vstack([np.empty((0, draws.draws)), *part.drawn.values(draws, robust)])
        frames.append(pd.DataFrame(values[part.kept].T, columns=part.index[part.kept]))
    return pd.concat(frames, axis=1).rename_axis("draw")


def _robust_intervals(fit: Mode | Posterior, request: EffectsRequest) -> RobustIntervals | None:
    prob, lags = arguments.probability("prob", request.prob), arguments.whole_number("lags", request.lags, 0)
    if not (arguments.flag("robust", request.robust) or request.cluster is not None or lags):
        return None
    if not fit.has_draws:
        raise ValueError("robust errors come from a posterior's draws, and a mode has none; use model.sample()")
    data = rows_for("a robust error", fit, instead="").weighted_rows()
    return RobustIntervals(Jackknife(fit, data), Dependence.read(data, request.cluster, lags), prob)


def _parts(fit: Fitted, request: EffectsRequest) -> Iterator[_Part]:
    training, columns = fit.training, request.columns
    scale = arguments.choice("scale", request.scale, ("link", "response", "ratio"))
    if scale == "ratio" and not has_ratios(training):
        raise ValueError(
            f"scale='ratio' needs a log or logit link, and family={training.family.name!r} has neither; use "
            "scale='link', or fit a formula whose response is log(y)"
        )
    population = Population.of(fit, request.X, scale == "response" and not training.family.mean_is_eta)
    if columns is not None and (isinstance(columns, str) or not isinstance(columns, Iterable)):
        columns = [columns]
    sources = population.sources if columns is None else population.named("columns", columns)
    by = request.by if isinstance(request.by, str) else "by"
    if request.by is not None and not (sources := [source for source in sources if source.column != by]):
        raise ValueError(f"by={by!r} is the only column, and it does not vary within its own levels; name another")
    names = training.class_names if scale == "response" else training.coef_classes
    response = training.encoding.response or "y"
    references = population.profile.commonest() | training.encoding.earlier_references | training.encoding.references
    levels = population.profile.levels | ({response: dict.fromkeys(names, 1.0)} if names else {})
    references |= checked_references(request.reference, levels)
    against = names.index(references[response]) if names and response in references else training.commonest_class
    for level, members in _subgroups(fit, population, request):
        drawn = work_out(fit, members, sources, scale, references, against)
        keys: dict[str, Any] = {} if request.by is None else {by: [level] * len(drawn.effects)}
        if names:
            keys["class"] = [training.family.classes[each.of_class or 0] for each in drawn.effects]
        keys["effect"] = [each.name for each in drawn.effects]
        index = (
            pd.MultiIndex.from_arrays([*keys.values()], names=[*keys])
            if len(keys) > 1
            else pd.Index(keys["effect"], name="effect")
        )
        rows: Any = np.round([each.rows for each in drawn.effects]) if population.profile.total > 0 else np.nan
        if members is not population and members.rows is not None:
            rows = members.rows.shares.size
        labels = {
            "reference": pd.Series([each.reference for each in drawn.effects], index, dtype=object),
            "rows": pd.Series(rows, index, dtype=float if np.isnan(rows).any() else int),
        }
        is_contrast = bool(names) and scale != "response"
        kept = np.array([not is_contrast or each.of_class != against for each in drawn.effects], dtype=bool)
        yield _Part(drawn, index, kept, {"against": names[against]} | labels if is_contrast else labels)


def _subgroups(fit: Fitted, population: Population, request: EffectsRequest) -> Iterator[tuple[Any, Population]]:
    if (by := request.by) is None:
        yield None, population
        return
    if population.partitioned is not None:
        raise ValueError("by= needs the rows in memory; give some as X, such as X.sample(frac=0.01).compute()")
    if (rows := population.rows) is None:
        raise rows_needed("an effect within each level of by=")
    origin = Origin.of(request.X) if request.X is not None else fit.data.sample.origin  # type: ignore[union-attr]
    names = fit.training.encoding.names
    if isinstance(by, str) and by in names and (origin is None or origin.frame is None):
        values, codes = np.unique(as_dense(rows.matrix[:, [names.index(by)]])[:, 0], return_inverse=True)
        labels = values.tolist()
    else:
        assert origin is not None
        codes, labels = origin.codes("by", by, rows.places)
    what = f"the number of values of by=, {len(labels):,},"
    limits.require_at_most(what, len(labels), _MOST_SUBGROUPS, "cut a number into bands first, as by pandas.qcut")
    for code, label in enumerate(labels):
        yield label, population._replace(rows=rows.take(np.flatnonzero(codes == code)))
