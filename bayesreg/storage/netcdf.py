"""The netCDF file that holds a fit: a JSON description, named arrays, and a checksum of both."""

import hashlib
import io
import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import h5netcdf
import h5py
import numpy as np

from bayesreg import __version__
from bayesreg.guards.arguments import Array
from bayesreg.guards.files import replacing
from bayesreg.guards.limits import require_memory
from bayesreg.messages.labels import printable
from bayesreg.storage.migration import migrate

FORMAT_VERSION = 4  # The one that is written. Every earlier one is read.
_VERSION, _DESCRIPTION, _CHECKSUM = "bayesreg_format", "bayesreg_description", "bayesreg_sha256"


class StoredArray(NamedTuple):
    dims: tuple[str, ...]
    values: Array


def write_file(
    path: Any, description: dict[str, Any], variables: Mapping[str, StoredArray],
    coordinates: Mapping[str, Sequence[str]], labels: Mapping[str, str],
) -> None:  # fmt: skip
    """``variables`` are keyed by "group/name". ``coordinates`` and the attributes ``labels`` are for other readers."""
    text = json.dumps(description | {"arrays": list(variables)}, allow_nan=False).encode("ascii")
    checksum = _checksum(text, [variable.values for variable in variables.values()])
    # netCDF's strings hold neither NUL nor invalid Unicode. The description has the exact names.
    names = {
        dim: np.array([name.encode(errors="backslashreplace").decode().replace("\0", r"\x00") for name in own], "O")
        for dim, own in coordinates.items()
    }
    size = sum(variable.values.nbytes for variable in variables.values())
    require_memory(size, f"saving to {str(path)!r}", "save the mode alone, or a run of fewer draws")
    image = io.BytesIO()  # HDF5 crashes the process after a write that fails, so it never meets the disk.
    with h5netcdf.File(image, "w") as file:
        file.attrs.update({_VERSION: FORMAT_VERSION, _DESCRIPTION: np.bytes_(text), _CHECKSUM: np.bytes_(checksum)})
        file.attrs.update({"inference_library": "bayesreg", "inference_library_version": __version__, **labels})
        for key, variable in variables.items():
            group, name = key.split("/")
            _write_variable(file[group] if group in file.groups else file.create_group(group), name, variable, names)
        if labels:
            file["posterior"].attrs.update(labels)
    with replacing(path) as draft:
        draft.write_bytes(image.getvalue())


def _write_variable(group: Any, name: str, variable: StoredArray, names: Mapping[str, Array]) -> None:
    dims, values = variable
    for dim, length in zip(dims, values.shape, strict=True):
        if dim not in group.dimensions:
            group.dimensions[dim] = length
            if dim in names:
                group.create_variable(dim, (dim,), h5py.string_dtype(), data=names[dim])
            elif not dim.endswith("_place"):  # Numbering a bare array's places would double its size.
                group.create_variable(dim, (dim,), data=np.arange(length))
    if values.dtype == bool:  # netCDF has no booleans; this is how xarray marks them.
        group.create_variable(name, dims, data=values.astype("i1")).attrs["dtype"] = "bool"
    else:
        group.create_variable(name, dims, data=values)


def _checksum(text: bytes, arrays: Sequence[Array]) -> str:
    digest = hashlib.sha256(text)
    for values in arrays:
        digest.update(np.array(values.shape, "<i8").tobytes())
        for part in np.atleast_2d(values):  # A chain at a time, in case it must be copied.
            digest.update(np.ascontiguousarray(part, "<f8").data)
    return digest.hexdigest()


@contextmanager
def reporting_damage(path: Any) -> Iterator[None]:
    """HDF5 and a malformed description fail in many ways, which all mean the same to the user."""
    try:
        yield
    except (OSError, RuntimeError, LookupError, TypeError, ValueError, AttributeError, ArithmeticError) as error:
        raise ValueError(
            f"{str(path)!r} is damaged, cut short or not a saved bayesreg fit ({type(error).__name__}: "
            f"{printable(str(error))[:200]}); restore it from a copy, or fit and save again"
        ) from error


def read_file(path: Any) -> tuple[dict[str, Any], dict[str, Array]]:
    """The description and the arrays, in memory, checked, and in the current format.

    It reads through h5py, and only numbers and fixed-length text: strings of variable length and netCDF's links
    between dimensions lie in a heap without checksums, where damage can hang HDF5.
    """
    with Path(path).open("rb") as stream:
        with reporting_damage(path):
            file = h5py.File(stream, "r")
        with file:
            with reporting_damage(path):
                version = int(np.asarray(file.attrs[_VERSION]).item()) if _VERSION in file.attrs else 0
            _require_known(version, path)
            with reporting_damage(path):
                description, arrays = _read_contents(file)
                migrate(version, description, arrays)
    return description, arrays


def _require_known(version: int, path: Any) -> None:
    if version < 1:
        raise ValueError(f"{str(path)!r} is not a saved bayesreg fit; load reads only what a fit's save() wrote")
    if version > FORMAT_VERSION:
        raise ValueError(
            f"{str(path)!r} has format version {version}, from a newer bayesreg; this one ({__version__}) reads up to "
            f"version {FORMAT_VERSION}. Upgrade bayesreg"
        )


def _read_contents(file: Any) -> tuple[dict[str, Any], dict[str, Array]]:
    text, checksum = (np.asarray(file.attrs[name]).astype("S").item() for name in (_DESCRIPTION, _CHECKSUM))
    description = json.loads(text)
    arrays = {key: _read_array(file[key]) for key in description["arrays"]}
    if _checksum(text, list(arrays.values())).encode() != checksum:
        raise ValueError("its contents do not match its checksum")
    return description, arrays


def _read_array(dataset: Any) -> Array:
    if dataset.external or dataset.is_virtual or dataset.dtype.kind not in "fi":
        raise ValueError(f"{dataset.name} must be numbers held in the file itself")
    return np.asarray(dataset[()], dtype=float)
