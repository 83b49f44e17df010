"""Taking over a folder for a run, and finding out what is left to do in it."""

import contextlib
import dataclasses
import fnmatch
import importlib.metadata
import os
import platform
import warnings
from collections.abc import Iterator
from pathlib import Path

from jaxrank1 import __version__
from jaxrank1.atomic import TEMPORARY
from jaxrank1.messages import listing
from jaxrank1.runtime.place import choose_place
from jaxrank1.study.manifest import MANIFEST, Manifest, Part
from jaxrank1.study.parts import DamagedPart, open_part
from jaxrank1.study.replicates import plan_scenario
from jaxrank1.study.scenarios import Study

LOCK = ".jaxrank1.lock"


class StudyNote(UserWarning):
    """Something about a study's folder that its owner should know."""


def note(message: str) -> None:
    warnings.warn(message, StudyNote, stacklevel=2)


@contextlib.contextmanager
def claimed(folder: Path, study: Study) -> Iterator[list[Part]]:
    """Keep other runs out, record the study, and give the parts that are missing."""
    # A folder that is refused must not even get the lock's file.
    manifest = _stored_manifest(folder, study) or _first_manifest(study)
    folder.mkdir(parents=True, exist_ok=True)
    with _locked(folder) as alone:
        # Another run may have come and gone since the first look.
        manifest = _stored_manifest(folder, study) or manifest
        missing, damaged = _survey(folder, manifest)
        for part, error in damaged.items():
            note(f"{error}, so it is computed again.")
            (folder / part.name).unlink(missing_ok=True)
        for leftover in folder.glob(TEMPORARY) if alone else ():
            leftover.unlink(missing_ok=True)
        if missing:
            _with_this_software(manifest).write(folder)
        yield missing


def _stored_manifest(folder: Path, study: Study) -> Manifest | None:
    """The folder's manifest, extended to `study`, or None for a new folder. Refuses any other."""
    if not folder.exists():
        return None
    if not folder.is_dir():
        raise ValueError(f"{folder} is a file, and a study needs a folder of its own.")
    names = set(os.listdir(folder)) - {LOCK}
    others = names.difference(fnmatch.filter(names, TEMPORARY))
    manifest = None
    if MANIFEST in names:
        manifest = Manifest.read(folder)
        if reason := study.departure_from(manifest.study):
            raise ValueError(f"{folder} holds a different study: {reason}. Choose another folder.")
        # Hidden files don't disturb readers, and file browsers and NFS leave them about.
        others = {name for name in others if not name.startswith((".", "_"))}
        others.difference_update(part.name for part in manifest.parts())
        manifest = dataclasses.replace(manifest, study=study)
    if others:
        raise ValueError(
            f"{folder} holds files that are not this study's: {listing(sorted(others), 3)}. "
            "Move them, or choose another folder."
        )
    return manifest


def _first_manifest(study: Study) -> Manifest:
    plans = tuple(plan_scenario(study, scenario) for scenario in study.scenarios)
    return Manifest(study.fingerprint, study, plans, [])


@contextlib.contextmanager
def _locked(folder: Path) -> Iterator[bool]:
    """Says whether it got a lock, which the system drops when this process dies."""
    with open(folder / LOCK, "ab") as file:
        try:
            import fcntl

            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            locked = True
        except BlockingIOError:
            raise ValueError(f"Another run is working in {folder}. Let it end first.") from None
        except (ImportError, OSError):
            # Two runs would write the same rows under the same names, which harms nothing.
            note(f"{folder} can't be locked, so a second run there would repeat this one's work.")
            locked = False
        yield locked


def _survey(folder: Path, manifest: Manifest) -> tuple[list[Part], dict[Part, DamagedPart]]:
    """The parts to compute, and what is wrong with those of them that are damaged."""
    names, missing, damaged = set(os.listdir(folder)), [], {}
    for part in manifest.parts():
        try:
            rows = open_part(folder, manifest, part).metadata.num_rows if part.name in names else 0
        except DamagedPart as error:
            rows, damaged[part] = 0, error.with_traceback(None)
        if rows != part.rows:
            missing.append(part)
    return missing, damaged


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
    return dataclasses.replace(manifest, software=[*manifest.software, now])
