"""Taking over a folder for a run, and finding out what is left to do in it."""

import contextlib
import dataclasses
import fnmatch
import importlib.metadata
import os
import platform
import time
import warnings
from collections.abc import Iterator
from pathlib import Path

from jaxrank1 import __version__
from jaxrank1.atomic import TEMPORARY
from jaxrank1.messages import listing
from jaxrank1.runtime.place import choose_place
from jaxrank1.study.manifest import MANIFEST, Manifest, Part
from jaxrank1.study.parts import DamagedPart, columns_of, open_part, store_part
from jaxrank1.study.scenarios import Study

LOCK = ".jaxrank1.lock"

_ABANDONED_SECONDS = 24 * 3600  # Far longer than a write takes, or than hosts' clocks differ.


class StudyNote(UserWarning):
    """Something about a study's folder that its owner should know."""


def note(message: str) -> None:
    warnings.warn(message, StudyNote, stacklevel=2)


@contextlib.contextmanager
def claimed(folder: Path, study: Study) -> Iterator[tuple[Manifest, list[Part]]]:
    """Keep other runs out, record the study, and give the parts that are missing.

    A lock may be local to a host, or not to be had. So nothing here removes or shortens a file
    that another run could need, and two runs at once only repeat each other's work.
    """
    # A folder that is refused must not even get the lock's file.
    seen = _manifest_bytes(folder)
    stored = _stored_manifest(folder) or Manifest(Study(study.seed, ()))
    try:
        study = study.extending(stored.study)
    except ValueError as reason:
        raise ValueError(
            f"{folder} holds a different study: {reason}. Choose another folder."
        ) from None
    manifest = stored.extended(study)
    folder.mkdir(parents=True, exist_ok=True)
    with _locked(folder):
        missing, narrow = _survey(folder, manifest)
        if missing or study != stored.study:
            manifest = _with_this_software(manifest)
            if _manifest_bytes(folder) != seen:
                raise ValueError(f"Another run has just begun in {folder}. Let it end first.")
            manifest.write(folder)
            for part in narrow:
                store_part(folder, manifest, part, {})
        _clear_leftovers(folder)
        yield manifest, missing


def _manifest_bytes(folder: Path) -> bytes | None:
    return (folder / MANIFEST).read_bytes() if (folder / MANIFEST).is_file() else None


def _stored_manifest(folder: Path) -> Manifest | None:
    """None for a new folder. Refuses one that holds anything but a study."""
    if not folder.exists():
        return None
    if not folder.is_dir():
        raise ValueError(f"{folder} is a file, and a study needs a folder of its own.")
    names = set(os.listdir(folder)) - {LOCK}
    others = names.difference(fnmatch.filter(names, TEMPORARY))
    manifest = None
    if MANIFEST in names:
        manifest = Manifest.read(folder)
        # Hidden files don't disturb readers, and file browsers and NFS leave them about.
        others = {name for name in others if not name.startswith((".", "_"))}
        others.difference_update(part.name for part in manifest.parts())
    if others:
        raise ValueError(
            f"{folder} holds files that are not this study's: {listing(sorted(others), 3)}. "
            "Move them, or choose another folder."
        )
    return manifest


@contextlib.contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """The system drops the lock when this process dies."""
    with open(folder / LOCK, "ab") as file:
        try:
            import fcntl

            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise ValueError(f"Another run is working in {folder}. Let it end first.") from None
        except (ImportError, OSError):
            note(f"{folder} can't be locked, so a second run there would repeat this one's work.")
        yield


def _survey(folder: Path, manifest: Manifest) -> tuple[list[Part], list[Part]]:
    """The parts that lack rows, and those that lack the columns of an added scenario."""
    names, missing, narrow = set(os.listdir(folder)), [], []
    columns = set(columns_of(manifest.study).names)
    for part in manifest.parts():
        try:
            file = open_part(folder, manifest, part) if part.name in names else None
        except DamagedPart as error:
            note(f"{error}, so it is computed again.")
            file = None
        if file is None or file.metadata.num_rows < manifest.rows(part):
            missing.append(part)
        if file is not None and not columns <= set(file.schema.names):
            narrow.append(part)
    return missing, narrow


def _clear_leftovers(folder: Path) -> None:
    for path in folder.glob(TEMPORARY):
        with contextlib.suppress(FileNotFoundError):
            if time.time() - path.stat().st_mtime > _ABANDONED_SECONDS:
                path.unlink()


def _with_this_software(manifest: Manifest) -> Manifest:
    now = {
        "jaxrank1": __version__,
        **{
            name: importlib.metadata.version(name) for name in ("jax", "jaxlib", "numpy", "pyarrow")
        },
        "python": platform.python_version(),
        "machine": platform.machine(),
        "device": choose_place("float32").devices[0].device_kind,
    }
    if now in manifest.software:
        return manifest
    first = (*manifest.software, now)[0]
    if changed := [key for key in now if key != "pyarrow" and first.get(key) != now[key]]:
        changes = ", ".join(f"{key} {first.get(key)} (now {now[key]})" for key in changed)
        note(f"The study began with {changes}. New rows may differ from those it would have given.")
    return dataclasses.replace(manifest, software=(*manifest.software, now))
