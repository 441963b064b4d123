"""Downloads the SFPI compiler and the simulator that the installed ttnn names, checking their hashes."""

from __future__ import annotations

import hashlib
import http.client
import platform
import re
import tarfile
import tempfile
import urllib.request
from dataclasses import dataclass
from pathlib import Path

from autotune.errors import AutotuneError

SHORT_ARCH = {"blackhole": "bh", "wormhole_b0": "wh"}


@dataclass(frozen=True)
class Release:
    """One file of a release. `repo` is like https://github.com/tenstorrent/sfpi."""

    repo: str
    tag: str
    file: str
    sha256: str

    def url(self, mirror: str | None) -> str:
        repo = f"{mirror.rstrip('/')}/{self.repo.rpartition('/')[2]}" if mirror else self.repo
        return f"{repo}/releases/download/{self.tag}/{self.file}"


def sfpi_release(ttnn_home: Path) -> Release:
    pins = _Pins(ttnn_home, "sfpi-version")
    try:
        system = platform.freedesktop_os_release()
    except OSError:
        system = {}
    family = "fedora" if "fedora" in f"{system.get('ID')} {system.get('ID_LIKE')}" else "debian"
    build, version = f"{platform.machine()}_{family}", pins["sfpi_version"]
    return Release(pins["sfpi_repo"], version, f"sfpi_{version}_{build}.txz", pins[f"sfpi_{build}_txz_hash"])


def simulator_release(ttnn_home: Path, arch: str) -> Release:
    pins = _Pins(ttnn_home, "ttsim-version")
    build = SHORT_ARCH[arch] + ("" if platform.machine() == "x86_64" else f"_{platform.machine()}")
    return Release(
        pins["ttsim_repo"],
        f"v{pins['ttsim_version']}",
        f"libttsim_{build}.so",
        pins[f"ttsim_{build}_so_hash"],
    )


def install(release: Release, target: Path, mirror: str | None) -> None:
    """Put a library, or the one folder of an archive, at `target`. A failure leaves nothing there."""
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=target.parent) as scratch:
        found = Path(scratch, release.file)
        _download(release.url(mirror), found, release.sha256)
        if found.suffix == ".txz":
            found = _unpack(found, target.name)
        found.chmod(0o755)
        found.replace(target)


class _Pins(dict[str, str]):
    """The `name='value'` lines of one of ttnn's version files."""

    def __init__(self, home: Path, name: str) -> None:
        places = [home / "tt_metal" / name, home / "tt_metal" / "tt-llk" / "tests" / name]
        self.path = next((place for place in places if place.is_file()), None)
        if self.path is None:
            raise AutotuneError(f"This ttnn has no {name} file, so there is no published hash to check.")
        super().__init__(re.findall(r"^(\w+)='([^']+)'", self.path.read_text(), re.MULTILINE))

    def __missing__(self, key: str) -> str:
        raise AutotuneError(f"{self.path} publishes no {key}, so nothing is downloaded for this machine.")


def _download(url: str, path: Path, sha256: str) -> None:
    summary = hashlib.sha256()
    try:
        with urllib.request.urlopen(url, timeout=60) as response, path.open("wb") as file:
            while block := response.read(1 << 20):
                summary.update(block)
                file.write(block)
    except (OSError, ValueError, http.client.HTTPException) as error:
        raise AutotuneError(f"Cannot download {url}: {error}") from None
    if summary.hexdigest() != sha256:
        raise AutotuneError(
            f"{url} has SHA-256 {summary.hexdigest()}, not the published {sha256}. It was not installed."
        )


def _unpack(archive: Path, folder: str) -> Path:
    try:
        with tarfile.open(archive) as tar:
            tar.extraction_filter = getattr(tarfile, "data_filter", None)  # early 3.10 and 3.11 lack it
            tar.extractall(archive.parent)
    except tarfile.TarError as error:
        raise AutotuneError(f"Cannot unpack {archive.name}: {error}") from None
    if not (archive.parent / folder).is_dir():
        raise AutotuneError(f"{archive.name} holds no folder {folder}.")
    return archive.parent / folder
