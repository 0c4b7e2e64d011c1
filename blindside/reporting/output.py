"""Writing a report into a folder that may hold anything else."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from blindside.core.files import remove_leftovers, replacing
from blindside.errors import InputError

MANIFEST = ".report-files"
OWN_NAME = re.compile(r"report\.html|(tables|figures)/[a-z0-9-]+\.(csv|md|tex|pdf)")


def require_folder(out: Path) -> None:
    for folder in (*out.parents, out, out / "tables", out / "figures"):
        if folder.exists() and not folder.is_dir():
            raise InputError(f"cannot write the report to {out}: {folder} is not a folder")


def write_files(out: Path, files: Mapping[str, bytes]) -> None:
    """Replace the last report's files, which the manifest lists, and touch no others."""
    manifest = out / MANIFEST
    listed = manifest.read_text("utf-8", "replace").splitlines() if manifest.is_file() else []
    own = set(filter(OWN_NAME.fullmatch, listed))
    for name, content in files.items():
        path = out / name
        if name not in own and path.exists() and not (path.is_file() and path.read_bytes() == content):
            raise InputError(f"{path} is not from an earlier report: move it, or choose another --out")

    remove_leftovers(out, only=("report.html", MANIFEST))  # a run may be writing its own files here
    remove_leftovers(out / "tables")
    remove_leftovers(out / "figures")
    _write(manifest, _listing(own | set(files)))  # first, so that an interrupted report still owns its files
    for name, content in files.items():
        _write(out / name, content)
    for name in own - set(files):
        (out / name).unlink(missing_ok=True)
    _write(manifest, _listing(files))


def _listing(names: Iterable[str]) -> bytes:
    return "".join(f"{name}\n" for name in sorted(names)).encode()


def _write(path: Path, content: bytes) -> None:
    with replacing(path) as scratch:
        scratch.write_bytes(content)
