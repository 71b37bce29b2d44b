"""The lines in z, the vector of learned parameters, along which samplers move it."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from bayesreg.core.capabilities import Capability
from bayesreg.core.parameters import ParameterTable
from bayesreg.guards.arguments import Array
from bayesreg.priors import Prior


class Direction(NamedTuple):
    step: Array
    moves_family: bool
    blocks: list[int]  # Those whose prior changes.
    log_widths: Array | None  # The change of each block's log(prior width); None if some prior changes shape.
    widenings: Array  # For each of the ``blocks``, a step that widens it alone by a factor e, or zeros if none can.


def directions(table: ParameterTable, priors: Sequence[Prior]) -> list[Direction]:
    """They span z. Where a block's strengths can widen its prior together, that is one of them."""
    axes = dict(zip(table.learned, np.eye(len(table.learned)), strict=True))
    active = [[i for i in group.values() if table.rows[i].active] for group in table.groups[1:]]
    scalable = [Capability.SCALE_FAMILY in prior.offers for prior in priors]
    steps, widenings = list[Array](), np.zeros((len(priors), len(axes)))
    for number, rows in enumerate(active):
        along = {i: axes[i] for i in rows if i in axes}
        strengths = [i for i in rows if not table.rows[i].is_shape]
        if strengths and along.keys() >= {*strengths} and scalable[number]:
            widenings[number] = -np.sum([table.rows[i].degree * axes[i] for i in strengths], axis=0)
            along[strengths[-1]] = widenings[number]
        for row in table.tied_in[number + 1].values():
            if together := range(first := table.rows_of(row).start, first + row.transform.scales):
                along[first] = np.sum([axes[i] for i in together], axis=0)
        steps += along.values()
    family = [i for i in table.groups[0].values() if i in axes]
    for i in family:
        steps.append(axes[i])
        # A dispersion again, with the learned strengths following so that the prior stays as it is.
        following = table.rows[i].in_sigma * np.array([table.rows[k].law_power for k in axes])
        if following.any():
            steps.append(axes[i] + following)

    def describe(step: Array) -> Direction:
        change, signed = table.exponents @ step, table.signed_places >= 0
        change[signed] += step[table.signed_places[signed]]
        blocks = [number for number, rows in enumerate(active) if change[rows].any()]
        log_widths: Any = np.zeros(len(priors))
        for number in blocks:
            shapes = [i for i in active[number] if table.rows[i].is_shape]
            strengths = {*active[number]} - {*shapes} if scalable[number] and not change[shapes].any() else set()
            widths = {-change[i] / table.rows[i].degree for i in strengths}
            log_widths[number] = widths.pop() if len(widths) == 1 else np.nan
        log_widths = None if np.isnan(log_widths).any() else log_widths
        return Direction(step, bool(change[family].any()), blocks, log_widths, widenings[blocks])

    return sorted(map(describe, steps), key=lambda direction: direction.log_widths is None)
