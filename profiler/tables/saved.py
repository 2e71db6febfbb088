"""Writes and reads a saved profile: a folder of Arrow IPC files and a manifest."""

import errno
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import chain
from pathlib import Path

import msgspec
import pyarrow as pa

from streamscope.profiler.errors import StreamscopeError
from streamscope.profiler.tables.argument_store import ArgumentStore
from streamscope.profiler.tables.arguments import mapped
from streamscope.profiler.tables.columns import make_table
from streamscope.profiler.tables.mapped_arrays import mapped_copy
from streamscope.profiler.tables.migrations import migrate
from streamscope.profiler.tables.profile import Metadata, Profile, tables
from streamscope.profiler.tables.schemas import SCHEMAS
from streamscope.profiler.tables.spilled import SpilledTables
from streamscope.profiler.tables.staging import staging
from streamscope.profiler.tables.table_file import TableFile, checksum_of

FORMAT_VERSION = 2
_KEPT_IN_BATCHES = ("arguments", "pipe_totals")  # too large to hold twice while they are joined
_ALWAYS_WRITTEN = ("tracks", "slices")
_LEAST_MAPPED = 2**20  # bytes
MANIFEST = "streamscope.json"
MODELS = "models"


class _Version(msgspec.Struct):
    format_version: int


class Manifest(_Version):
    """Holds the content of `streamscope.json`."""

    metadata: Metadata
    tables: dict[str, list[str]]  # each table's files, whose rows follow one another
    models: int = 0  # each is a saved profile in `models/N`
    checksums: dict[str, str] = {}  # XXH3 of each file


def is_saved(path: Path) -> bool:
    return (path / MANIFEST).is_file()


def read_manifest(folder: Path) -> Manifest:
    """Return the manifest of a saved profile. One of a newer format version is refused."""
    try:
        text = (folder / MANIFEST).read_bytes()
        version = msgspec.json.decode(text, type=_Version).format_version
        if version > FORMAT_VERSION:
            raise StreamscopeError(
                f"{folder} was saved in format version {version}, and this Streamscope reads "
                f"up to version {FORMAT_VERSION}. Upgrade Streamscope to open it."
            )
        return msgspec.json.decode(text, type=Manifest)
    except (msgspec.DecodeError, UnicodeDecodeError, FileNotFoundError) as error:
        raise StreamscopeError(f"{folder / MANIFEST} is damaged: {error}.") from error


def _files(folder: Path, manifest: Manifest, name: str) -> list[Path]:
    return [folder / Path(file).name for file in manifest.tables.get(name, [])]


def _verify(manifest: Manifest, name: str, files: list[Path]) -> None:
    """Check a table's checksums.

    Arrow trusts its files, so damage gives wrong values or a crash.
    """
    stated = {file: sum for file, sum in manifest.checksums.items() if file.startswith(f"{name}.")}
    if manifest.checksums and stated != {file.name: checksum_of(file) for file in files}:
        raise pa.ArrowInvalid("it has changed since it was saved")


def read(folder: Path, verify: bool = True, memory_map: bool = False) -> Profile:
    """Read a saved profile. Tables and columns that it predates come empty.

    Map only files that nobody else writes: a process dies when a mapped file is overwritten.
    """
    manifest = read_manifest(folder)
    loaded: dict[str, pa.Table] = {}
    for name in SCHEMAS:
        files = _files(folder, manifest, name)
        try:
            if verify:
                _verify(manifest, name, files)
            load = mapped if memory_map else partial(_copied, is_job=_is_job(loaded))
            loaded[name] = make_table(name, load(files) if files else None)
        except (OSError, pa.ArrowException) as error:
            if getattr(error, "errno", None) not in (None, errno.ENOENT):
                raise  # the profile is not to blame, as with too many open files
            raise StreamscopeError(
                f"{folder} is damaged: its {name} table cannot be read ({error}). "
                "Copy it again, or import the original files again."
            ) from error
    folders = (folder / MODELS / str(at) for at in range(manifest.models))
    models = tuple(read(model, verify, memory_map) for model in folders)
    return migrate(Profile(manifest.metadata, **loaded, models=models), manifest.format_version)


def _is_job(loaded: dict[str, pa.Table]) -> bool:
    """Return whether a profile has several traces. Its tracks are the first table to be read."""
    return "tracks" in loaded and len(loaded["tracks"]["source"].unique()) > 1


def _copied(files: Sequence[Path], is_job: bool) -> pa.Table:
    """Return a copy of a table: in memory, or for a job of many ranks in a temporary file."""
    contents = (
        mapped_copy(file) if is_job and file.stat().st_size > _LEAST_MAPPED else file.read_bytes()
        for file in files
    )
    return pa.concat_tables(pa.ipc.open_file(content).read_all() for content in contents)


def write(
    profile: Profile,
    folder: Path,
    argument_files: Sequence[TableFile] = (),
    spilled: SpilledTables | None = None,
) -> None:
    """Write a profile into `folder`.

    `argument_files` are files of arguments that are already there.
    """
    written = {"arguments": argument_files} if argument_files else {}
    for name, rows in tables(profile).items():
        path = folder / f"{name}.arrow"
        if spilled and (moved := spilled.move(name, rows, path)):
            written[name] = [moved]
        # Most empty tables get no file, as a run may hold hundreds of models.
        elif (len(rows) or name in _ALWAYS_WRITTEN) and name not in written:
            with TableFile(path, rows.schema) as file:
                file.write(rows if name in _KEPT_IN_BATCHES else rows.combine_chunks())
            written[name] = [file]
    for at, model in enumerate(profile.models):
        (folder / MODELS / str(at)).mkdir(parents=True)
        write(model, folder / MODELS / str(at))
    names = {name: [file.path.name for file in files] for name, files in written.items()}
    checksums = {file.path.name: file.checksum for file in chain(*written.values())}
    manifest = Manifest(FORMAT_VERSION, profile.metadata, names, len(profile.models), checksums)
    (folder / MANIFEST).write_bytes(msgspec.json.format(msgspec.json.encode(manifest)))


def check_target(target: Path, overwrite: bool) -> None:
    """Refuse a target where saving would lose data. Only a saved profile is ever replaced."""
    if not target.exists() or (target.is_dir() and not any(target.iterdir())):
        return
    if not is_saved(target):
        raise StreamscopeError(f"{target} exists and is not a saved profile. Choose another name.")
    expected = {MANIFEST, MODELS, *(f"{name}.arrow" for name in SCHEMAS)}
    if others := sorted(file.name for file in target.iterdir() if file.name not in expected):
        raise StreamscopeError(
            f"{target} also holds {others[0]}, which replacing it would delete. Choose another "
            "name."
        )
    if not overwrite:
        raise StreamscopeError(f"{target} exists. Use --force-overwrite to replace it.")


def save(profile: Profile, folder: str | os.PathLike[str], overwrite: bool = False) -> None:
    """Save a profile to a folder. If that fails, the folder stays as it was."""
    with replacing(Path(folder), overwrite) as new:
        write(profile, new)


def save_while_reading(
    read: Callable[[ArgumentStore], Profile], target: Path, overwrite: bool
) -> Profile:
    """Save the profile that `read` returns. Its arguments go to the disk while it is still read."""
    with replacing(target, overwrite) as new:
        store = ArgumentStore(new.parent)
        with store.joined_into(new / "arguments.arrow") as joined:
            profile = read(store)
        write(profile, new, joined, store.spilled)
    return profile


@contextmanager
def replacing(target: Path, overwrite: bool) -> Iterator[Path]:
    """Yield a new folder to fill, and then put that folder in the place of `target`."""
    check_target(target, overwrite)
    try:
        target = target.resolve()
        with staging(target.parent) as work:
            (work / "new").mkdir()
            yield work / "new"
            check_target(target, overwrite)  # filling the folder may have taken minutes
            try:
                if target.exists():
                    target.rename(work / "old")
                (work / "new").rename(target)
            finally:
                if (work / "old").exists() and not target.exists():
                    (work / "old").rename(target)
    except OSError as error:
        raise StreamscopeError(f"{target} cannot be written: {cause_of(error)}.") from error


def cause_of(error: OSError) -> str:
    """Return the system's description of an error, without the text that Arrow adds."""
    return os.strerror(error.errno) if error.errno else str(error)
