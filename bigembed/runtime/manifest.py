"""The checkpoint: which steps are done, what they gave, and which files that needs."""

import json
import threading
from pathlib import Path
from typing import Any

import xxhash

from bigembed import system
from bigembed.errors import StoreError
from bigembed.runtime import records
from bigembed.runtime.blob import Blob
from bigembed.version import FORMAT_VERSION

MANIFEST = "manifest.json"


def stamped(content: dict[str, Any]) -> dict[str, Any]:
    return {"format_version": FORMAT_VERSION, **content}


def check_format(path: Path, version: Any) -> None:
    if not isinstance(version, int) or version > FORMAT_VERSION:
        raise StoreError(
            f"{path} has format version {version}, and this bigembed reads up to {FORMAT_VERSION}. Upgrade bigembed."
        )


def write_json(path: Path, content: Any) -> None:
    """Replace `path` at one stroke, and durably."""
    draft = path.with_name(path.name + ".new")
    draft.write_text(json.dumps(content), encoding="utf-8")
    system.sync(draft)
    draft.replace(path)
    system.sync(path.parent)


def _digest(content: dict[str, Any]) -> str:
    return xxhash.xxh3_64_hexdigest(json.dumps(content).encode())


def read_manifest(folder: Path) -> dict[str, Any] | None:
    path = folder / MANIFEST
    try:
        content = json.loads(path.read_bytes())
        check_format(path, content["format_version"])
        if content.pop("checksum") == _digest(content):
            return content
    except FileNotFoundError:
        return None
    except (ValueError, KeyError, TypeError):
        pass
    raise StoreError(f"{path} is damaged. Restore it from a copy, or start afresh with --overwrite.")


class Manifest:
    """Only the driver has one. Nothing on disk counts until `commit` has named it."""

    def __init__(self, folder: Path, data: Path, saved: dict[str, Any]) -> None:
        self.folder, self.data = folder, data
        self.steps: dict[str, Any] = saved.get("steps", {})
        self._files: dict[str, tuple[Blob, str]] = {
            name: (Blob(str(data / name), size, checksums), step)
            for name, (size, checksums, step) in saved.get("files", {}).items()
        }
        for blob, _ in self._files.values():
            blob.check_size()
        self._committed = set(self._files)
        self._superseded: list[Blob] = []  # the last commit names them, so they stay until the next
        self._held: dict[str, int] = {}
        self._allowance = 0
        self._lock = threading.Lock()
        self.remove_leftovers()

    @property
    def superseded_bytes(self) -> int:
        return sum(blob.size for blob in self._superseded)

    @property
    def stored_bytes(self) -> int:
        return sum(blob.size for blob, _ in self._files.values() if blob.checksums is not None)

    def hold(self, blobs: list[Blob]) -> bool:
        """Whether new blobs may stay in memory, and so reach the disk only if a commit finds them alive."""
        with self._lock:
            fits = sum(self._held.values()) + sum(blob.size for blob in blobs) <= self._allowance
            if fits:
                self._held |= {Path(blob.path).name: blob.size for blob in blobs}
            return fits

    def allow(self, size: int) -> None:
        """Set the memory for held blobs, and move out the oldest that no longer fit."""
        self._allowance, held = size, sum(self._held.values())
        for name in list(self._held):
            if held <= size:
                break
            held -= self._held.pop(name)
            if name in self._files:
                blob = self._files[name][0]
                self._save(blob)
                blob.data = None

    def record(self, step: str, result: Any, written: list[Blob], work: float) -> None:
        kept = {blob.path for blob in records.blobs_in(result)}
        for blob in written:
            self._files[Path(blob.path).name] = (blob, step)
        self.discard([blob for blob in written if blob.path not in kept])
        self.steps[step] = {"result": records.encode(result, self._encode_blob), "work": work}

    def collapse(self, step: str, result: Any, work: float) -> None:
        """Forget the steps inside `step`, and the files that they made and `result` does not name."""
        inside, kept = step + "/", {blob.path for blob in records.blobs_in(result)}
        made = [blob for blob, maker in self._files.values() if maker.startswith(inside)]
        self.discard([blob for blob in made if blob.path not in kept])
        self.steps = {key: entry for key, entry in self.steps.items() if not key.startswith(inside)}
        self.record(step, result, [], work)

    def forget_from(self, name: str) -> None:
        """Undo the outermost step of this name, and every step after it."""

        def number(key: str) -> int:
            return int(key.partition(".")[0])

        first = min((number(key) for key in self.steps if key == f"{number(key)}.{name}"), default=None)
        if first is not None:
            self.discard([blob for blob, maker in self._files.values() if number(maker) >= first])
            self.steps = {key: entry for key, entry in self.steps.items() if number(key) < first}

    def result(self, step: str) -> Any:
        return records.decode(self.steps[step]["result"], self._decode_blob)

    def discard(self, blobs: list[Blob]) -> None:
        for name in (Path(blob.path).name for blob in blobs):
            if name not in self._files:
                continue
            blob, _ = self._files.pop(name)
            blob.data = None
            with self._lock:
                self._held.pop(name, None)
            if name in self._committed:
                self._superseded.append(blob)
            elif blob.checksums is not None:
                Path(blob.path).unlink(missing_ok=True)

    def commit(self, header: dict[str, Any]) -> None:
        for name, (blob, _) in self._files.items():
            if name not in self._committed:
                self._save(blob)
                system.sync(blob.path)
        system.sync(self.data)
        files = {name: (blob.size, blob.checksums, step) for name, (blob, step) in self._files.items()}
        content = stamped({**header, "steps": self.steps, "files": files})
        write_json(self.folder / MANIFEST, content | {"checksum": _digest(content)})
        self._committed = set(self._files)
        while self._superseded:
            Path(self._superseded.pop().path).unlink(missing_ok=True)

    def remove_leftovers(self) -> None:
        """Delete the files of dead attempts. Only while no task runs."""
        for path in self.data.glob("*.blob"):
            if path.name not in self._files and path.name not in self._committed:
                path.unlink(missing_ok=True)

    @staticmethod
    def _save(blob: Blob) -> None:
        if blob.checksums is None and blob.data is not None:
            blob.save(blob.data)

    def _encode_blob(self, blob: Blob) -> list[Any]:
        path = Path(blob.path)
        assert blob.path, "a result must be written through its task's context"
        return [path.name, blob.size] if path.parent == self.data else [blob.path, blob.size, blob.checksums]

    def _decode_blob(self, entry: list[Any]) -> Blob:
        if entry[0] in self._files:
            return self._files[entry[0]][0]
        return Blob(str(self.data / entry[0]), *entry[1:])
