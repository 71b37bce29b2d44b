"""Writing a file without ever leaving half of one."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """A new file to write, which takes the place of ``path`` only once it is whole. Errors name ``path``."""
    target = Path(path).resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(f"cannot save to {str(path)!r}: its folder does not exist; make it first")
    if target.exists() and not target.is_file():
        raise ValueError(f"path={str(path)!r} is a folder or a device; give a file name")
    draft = target.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        draft.touch(exist_ok=False)
        with draft.open("r+b") as stream:
            if target.exists():
                shutil.copymode(target, draft)
            yield draft
            os.fsync(stream.fileno())
        draft.replace(target)
    except OSError as error:
        if error.errno is None or error.filename not in (None, str(draft)):
            raise
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None  # A full disk names no file.
    finally:
        draft.unlink(missing_ok=True)
