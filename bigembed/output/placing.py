"""An output appears whole or not at all, says which job made it, and never replaces a stranger's file."""

import json
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import xxhash

from bigembed import system
from bigembed.errors import OptionError, StoreError
from bigembed.runtime.job import Job
from bigembed.runtime.manifest import check_format, read_manifest, stamped, write_json
from bigembed.runtime.session import check_same, clear_finished_job, job_folder
from bigembed.store.arrays import read_description, sync_tree

_PARQUET_KEY = b"bigembed"
_MARK_BYTES = 2**16


def check_suffix(out: Path, suffixes: Sequence[str]) -> None:
    if len(out.parts) > 1 and out.parts[0].endswith(":") and not out.drive:  # all that Path leaves of a URL
        raise OptionError(f"bigembed cannot write to {out.parts[0]}// addresses. Write to a folder, then copy it.")
    if out.suffix.lower() not in suffixes:
        raise OptionError(f"cannot tell the format of {out} from its name. End it in {', '.join(suffixes)}.")


def ids_path(out: Path) -> Path:
    """Where the ids of a `.npy` file go."""
    return out.with_suffix(".ids.txt")


def _files(out: Path) -> list[Path]:
    return [out, ids_path(out)] if out.suffix.lower() == ".npy" else [out]


def _receipt_path(out: Path) -> Path:
    return out.with_name(f".{out.name}.bigembed.json")


def _mark(path: Path) -> str:
    """Enough to tell our file from another of the same name."""
    with path.open("rb") as file:
        return f"{path.stat().st_size}:{xxhash.xxh3_64_hexdigest(file.read(_MARK_BYTES))}"


def description_of(path: Path) -> dict[str, Any] | None:
    """What an output says of itself: in Zarr attributes, in Parquet metadata, or in a hidden file beside it."""
    if path.is_dir():
        return read_description(path)
    description = None
    if path.is_file() and path.suffix.lower() == ".parquet":
        import pyarrow as pa
        import pyarrow.parquet as pq

        try:
            description = json.loads((pq.read_metadata(path).metadata or {})[_PARQUET_KEY])
        except (pa.ArrowInvalid, KeyError):
            return None
    elif (receipt := _receipt(path)) and path.is_file() and receipt["marks"].get(path.name) == _mark(path):
        description = receipt["description"]
    if description is not None:
        check_format(path, description["format_version"])
    return description


def _receipt(out: Path) -> dict[str, Any] | None:
    try:
        return json.loads(_receipt_path(out).read_bytes())
    except (FileNotFoundError, NotADirectoryError, ValueError):
        return None


def _is_vacant(path: Path) -> bool:
    return not path.exists() or (
        not any(path.iterdir()) if path.is_dir() else path.is_file() and not path.stat().st_size
    )


def _check_ours(out: Path) -> dict[str, Any] | None:
    description = description_of(out)
    for path in _files(out):
        marks = (_receipt(out) or {}).get("marks", {})
        ours = description if path == out else path.is_file() and marks.get(path.name) == _mark(path)
        if not ours and not _is_vacant(path):
            raise StoreError(
                f"{path} exists, and bigembed did not write it, so it will not replace it. "
                "Move it, or choose another output."
            )
    return description


def is_finished(out: Path, identity: dict[str, Any], overwrite: bool) -> bool:
    """Whether this very job has made `out` already. Refuses an `out` that holds anything else."""
    description = _check_ours(out)
    if description is None or overwrite:
        return False
    begun = read_manifest(job_folder(out))
    if begun and begun["identity"] != description["identity"]:
        return False  # a job that was told to overwrite is under way
    check_same(out, description["identity"], identity)
    clear_finished_job(out)
    return True


def parquet_writer(path: Path, schema: Any, description: dict[str, Any], **options: Any) -> Any:
    """`description` stays out of the schema, which pyarrow would copy into every file that is made from this one."""
    import pyarrow.parquet as pq

    writer = pq.ParquetWriter(path, schema, **options)
    writer.add_key_value_metadata({_PARQUET_KEY: json.dumps(stamped(description))})
    return writer


@contextmanager
def drafted(job: Job, out: Path, description: dict[str, Any]) -> Iterator[Path]:
    """A path to write to. If the block succeeds, what it wrote there becomes `out`.

    A store or a Parquet file must hold `description` itself. For any other file it is kept here.
    """
    folder, replaced = job.manifest.folder / "draft", job.manifest.folder / "replaced"
    for leftover in (folder, replaced):
        shutil.rmtree(leftover, ignore_errors=True)
        leftover.mkdir()
    try:
        yield folder / out.name
        sync_tree(folder)
    except BaseException:
        shutil.rmtree(folder, ignore_errors=True)
        raise
    _check_ours(out)
    for path in _files(out):
        if path.exists():
            path.rename(replaced / path.name)
    if out.suffix.lower() not in (".zarr", ".parquet"):
        marks = {path.name: _mark(folder / path.name) for path in _files(out)}
        write_json(_receipt_path(out), {"marks": marks, "description": stamped(description)})
    for path in reversed(_files(out)):
        (folder / path.name).rename(path)
    system.sync(out.absolute().parent)
