"""Put a finished file in its place, and keep the links and permissions that were there."""

import errno
import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory


def require_writable(path: Path) -> None:
    """Raise the OSError that writing would, as far as it can be foreseen."""
    with suppress(FileNotFoundError):
        path.stat()  # fails for a loop of links, a name that is too long, or a file as a folder
    if path.is_dir():
        raise OSError(errno.EISDIR, "it is a folder")
    if _descriptor(path) is not None:
        return
    needed = [path] if path.exists() else []
    if not _is_stream(path):
        needed.append(next(folder for folder in path.resolve().parents if folder.exists()))
    for place in needed:
        if not os.access(place, os.W_OK):
            raise OSError(errno.EACCES, f"{place} is read-only")


@contextmanager
def draft_of(path: Path) -> Iterator[Path]:
    """A temporary file, which reaches the path only if the block ends without an error."""
    streamed, target = _is_stream(path), path.resolve()
    if not streamed:
        target.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".jaxpinn-", dir=None if streamed else target.parent) as folder:
        yield (draft := Path(folder, "draft"))
        if streamed:
            _send(draft, path)
        elif target.exists():
            _overwrite(draft, target)
        else:
            draft.replace(target)


def _overwrite(draft: Path, target: Path) -> None:
    old = target.stat()
    if old.st_nlink > 1:  # its other names would keep the old contents if it were replaced
        shutil.copyfile(draft, target)
        return
    for owner in (-1, old.st_gid), (old.st_uid, -1):
        with suppress(PermissionError, AttributeError):  # Windows has no owners
            os.chown(draft, *owner)
    shutil.copystat(target, draft)
    os.utime(draft)
    draft.replace(target)


def _send(draft: Path, path: Path) -> None:
    """Write at a stream's own position, since opening /dev/stdout anew would empty a log file."""
    sys.stdout.flush()
    descriptor = _descriptor(path)
    target = path if descriptor is None else os.dup(descriptor)
    with draft.open("rb") as finished, open(target, "wb") as stream:
        shutil.copyfileobj(finished, stream)


def _is_stream(path: Path) -> bool:
    return _descriptor(path) is not None or (path.exists() and not path.is_file())


def _descriptor(path: Path) -> int | None:
    """The open file of this process that a path leads to through /dev/fd, as /dev/stdout does."""
    if path.name.isdecimal() and path.parent.resolve() == Path("/dev/fd").resolve():
        return int(path.name)
    return _descriptor(path.parent / path.readlink()) if path.is_symlink() else None
