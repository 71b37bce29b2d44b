"""The training rows, read from the arguments of ``Model``."""

from typing import Any

from bayesreg import arguments
from bayesreg.families import Family
from bayesreg.families.base import Response
from bayesreg.inputs.column_checks import warn_if_unsized
from bayesreg.inputs.dataset import Dataset
from bayesreg.inputs.partitioned import PartitionedDataset, is_partitioned
from bayesreg.inputs.responses import response_roles
from bayesreg.inputs.tables import require_frame_for


def read_training_rows(
    X: Any, y: Any, family: Family, *, event: Any, missing: str, roles: dict[str, Any]
) -> Dataset | PartitionedDataset:
    """``roles`` has the weights, frequency, offset and whatever may complete y, each None if it was left out."""
    missing = arguments.choice("missing", missing, ("raise", "drop", "indicate"))
    companions = dict(roles)
    weights, frequency, offset = (companions.pop(role) for role in ("weights", "frequency", "offset"))
    response = response_roles(family, y, companions)
    require_frame_for(X, response | {"weights": weights, "frequency": frequency, "offset": offset}, missing)
    read = PartitionedDataset.read if is_partitioned(X) else Dataset.read
    data = read(X, response.pop("y"), family, weights, offset, event, missing, frequency, **response)
    if isinstance(data, Dataset) and family.response is Response.PROPORTION and weights is None and not response:
        warn_if_unsized(data)
    return data
