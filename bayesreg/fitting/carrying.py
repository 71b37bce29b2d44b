"""What a model takes over from an earlier fit, when its prior comes from one."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from bayesreg.core.blocks import Block
from bayesreg.core.capabilities import Capability
from bayesreg.families import Family
from bayesreg.guards import arguments
from bayesreg.inputs.dataset import Dataset
from bayesreg.inputs.formulas import Formula
from bayesreg.inputs.inheritance import further_references, with_earlier_columns, with_earlier_terms
from bayesreg.inputs.references import with_references
from bayesreg.inputs.responses import response_roles
from bayesreg.inputs.rows import TrainingRows, is_dask
from bayesreg.inputs.tables import require_frame_for
from bayesreg.priors import Blocks, Gaussian, Prior
from bayesreg.priors.carried import CarriedNormal
from bayesreg.priors.elastic_net import with_normal
from bayesreg.priors.provenance import EarlierFit

_SMALL_DESIGN = 2**21  # Numbers. Filling in a sparse design of that size costs little.


def _earlier_fit(prior: Prior) -> EarlierFit | None:
    parts = [prior.rest, *prior.priors.values()] if isinstance(prior, Blocks) else [prior]
    return next((part.provenance.earlier for part in parts if part.provenance.earlier), None)


def _read_rows(X: Any, y: Any, family: Family, *, event: Any, missing: str, roles: dict[str, Any]) -> TrainingRows:
    """``roles`` has the weights, frequency and offset, each None if it was left out, and the response's own."""
    missing = arguments.choice("missing", missing, ("raise", "drop", "indicate"))
    further = dict(roles)
    common = {role: further.pop(role) for role in ("weights", "frequency", "offset")}
    given = response_roles(family, y, further) | common
    require_frame_for(X, given, missing)
    if is_dask(X.parts if isinstance(X, Formula) else X):
        from bayesreg.partitioned import PartitionedDataset

        return PartitionedDataset.read(X, family, given, event, missing)
    return Dataset.read(X, family, given, event, missing)


def read_rows_for(
    prior: Prior, X: Any, y: Any, family: Family, *, event: Any, reference: Any, **options: Any
) -> TrainingRows:  # fmt: skip
    """The training rows, read as the fit that the prior comes from read its own, if there is one."""
    if (earlier := _earlier_fit(prior)) is None:
        data = _read_rows(X, y, family, event=event, **options)
    else:
        if family.name == earlier.family:
            unset = {row.name for row in family.parameters if row.value is None}
            family = family.given({name: law for name, law in earlier.parameters.items() if name in unset})
        if event is None and earlier.classes is not None and family.response.has_event:
            event = earlier.classes
        X = with_earlier_terms(X, earlier.encoding)
        data = _read_rows(X, y, family, event=event, **options)
        data = with_earlier_columns(data, X, earlier.encoding, earlier.gap_sd)
        reference = further_references(reference, data.encoding)
    return data if reference is None else with_references(data, reference)


def _needs_sparse(data: TrainingRows, block: Block, normal: CarriedNormal) -> bool:
    """Whitening makes every row's entries in the block dense, and needs the rows in memory."""
    filled = data.shape[0] * block.columns.size
    return data.is_partitioned or (data.is_sparse and filled > max(_SMALL_DESIGN, 4 * (data.entries + normal.entries)))


def settled_priors(
    data: TrainingRows, blocks: Sequence[Block], intercept: bool, intercept_prior: Gaussian | None
) -> tuple[list[Prior], Gaussian | None]:
    """Each block's prior, in the form that suits these rows, and the intercept's.

    What an earlier fit knew of the intercept is kept, unless this model has none or gives it a prior of its own.
    """
    priors, wanted = [], intercept and intercept_prior is None
    for block in blocks:
        prior = block.prior
        if Capability.BY_LEVEL in prior.offers:
            rows = data.in_memory("a correlated random effect", "write (x || g) for independent ones")
            prior = prior.suited_to(rows.X[:, block.columns], rows.weights)
        if (normal := prior.provenance.carried) is not None and len(normal):
            kept = normal if wanted else normal.marginal(np.arange(len(normal)), intercept=False)
            as_rows = isinstance(prior.precision, CarriedNormal) or _needs_sparse(data, block, normal)
            prior = (
                with_normal(prior, kept, as_rows) if as_rows or normal.has_intercept != kept.has_intercept else prior
            )
        if wanted and (level := prior.provenance.level) is not None:
            slopes = np.zeros(data.encoding.count)
            slopes[block.columns] = level.slopes
            intercept_prior = Gaussian(scale=level.sd, center=level.mean).marked(level=level._replace(slopes=slopes))
        wanted = wanted and not knows_intercept([replace(block, prior=prior)])
        priors.append(prior)
    return priors, intercept_prior


def knows_intercept(blocks: Sequence[Block]) -> bool:
    each = (block.prior.provenance for block in blocks)
    return any(own.level is not None or (own.carried is not None and own.carried.has_intercept) for own in each)
