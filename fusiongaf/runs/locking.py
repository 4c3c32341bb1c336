"""One command at a time for each output."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import filelock

from fusiongaf.options.messages import Message, Option
from fusiongaf.storage import LOCK_FILE, writing


@contextmanager
def only_writer(out: Path, *, is_folder: bool = False) -> Iterator[None]:
    """Refuse any other command on the file or folder `out` until the block ends.

    The operating system holds the lock, so it ends with the process, even after a kill. Its file
    lies with the output, so that it also holds between machines that share a disk.
    """
    target = out.expanduser().resolve()
    if is_folder and target.exists() and not target.is_dir():
        raise NotADirectoryError(
            Message(f"{out} already exists and is a file. ", Option("out"), " needs a folder.")
        )
    path = target / LOCK_FILE if is_folder else target.with_name(f".{target.name}{LOCK_FILE}")
    new_folders = [folder for folder in path.parents if not folder.exists()]
    lock = filelock.FileLock(path, blocking=False)
    with writing(out):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            lock.acquire()
        except filelock.Timeout:
            problem = f"another command is writing to {out}. Wait for it, or name another "
            raise FileExistsError(Message(problem, Option("out"), ".")) from None
    try:
        yield
    finally:
        # Windows cannot remove an open file. There, `release` removes it.
        with suppress(PermissionError):
            path.unlink(missing_ok=True)
        lock.release()
        # A command that wrote nothing leaves no empty folder.
        with suppress(OSError):
            for folder in new_folders:
                folder.rmdir()
