"""Downloads the SFPI compiler and the simulator that the installed ttnn names, checking their hashes."""

import http.client
import platform
import re
import shutil
import tarfile
import tempfile
import urllib.request
from pathlib import Path

from autotune.errors import AutotuneError
from autotune.files import file_digest
from autotune.words import show

SILENCE_SECONDS = 60
SHORT_ARCH = {"blackhole": "bh", "wormhole_b0": "wh"}
# ttnn 0.81 names no simulator. This is the one that 0.76 names.
LAST_NAMED_SIMULATOR = """
ttsim_repo='https://github.com/tenstorrent/ttsim'
ttsim_version='1.9.7'
ttsim_wh_so_hash='0ccad3b68be8f2340f5c0bfcebf8ceec7f3edbbb11f66dda01e43c35a05d92b7'
ttsim_bh_so_hash='4b69813eeb123b580474a6e4b48dfff2c4c684ac53935800d2a3025ed3fdda94'
"""


def install_sfpi(ttnn_home: Path, target: Path, mirror: str | None) -> None:
    pins = _Pins(ttnn_home, "sfpi-version")
    try:
        system = platform.freedesktop_os_release()
    except OSError:
        system = {}
    family = "fedora" if "fedora" in f"{system.get('ID')} {system.get('ID_LIKE')}" else "debian"
    build, version = f"{platform.machine()}_{family}", pins["sfpi_version"]
    asset, sha256 = f"{version}/sfpi_{version}_{build}.txz", pins[f"sfpi_{build}_txz_hash"]
    _install(pins["sfpi_repo"], asset, sha256, target, mirror)


def install_simulator(ttnn_home: Path, arch: str, target: Path, mirror: str | None) -> None:
    pins = _Pins(ttnn_home, "ttsim-version", unless_named=LAST_NAMED_SIMULATOR)
    build, tag = SHORT_ARCH[arch], f"v{pins['ttsim_version']}"
    if platform.machine() != "x86_64":
        build += f"_{platform.machine()}"
    _install(pins["ttsim_repo"], f"{tag}/libttsim_{build}.so", pins[f"ttsim_{build}_so_hash"], target, mirror)


def _install(repo: str, asset: str, sha256: str, target: Path, mirror: str | None) -> None:
    """Put a library, or the one folder of an archive, at `target`. A failure leaves nothing there."""
    if mirror:
        repo = f"{mirror.rstrip('/')}/{repo.rpartition('/')[2]}"
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=target.parent) as scratch:
        found = Path(scratch, Path(asset).name)
        _download(f"{repo}/releases/download/{asset}", found, sha256)
        if found.suffix == ".txz":
            found = _unpack(found, target.name)
        found.chmod(0o755)
        found.replace(target)


class _Pins(dict[str, str]):
    """The `name='value'` lines of one of ttnn's version files."""

    def __init__(self, home: Path, name: str, unless_named: str = "") -> None:
        places = [home / "tt_metal" / name, home / "tt_metal" / "tt-llk" / "tests" / name]
        path = next((place for place in places if place.is_file()), None)
        self._source = path or f"This ttnn, which has no {name} file,"
        text = path.read_text() if path else unless_named
        super().__init__(re.findall(r"^(\w+)='([^']+)'", text, re.MULTILINE))

    def __missing__(self, key: str) -> str:
        raise AutotuneError(f"{self._source} publishes no {key}, so nothing is downloaded for this machine.")


def _download(url: str, path: Path, sha256: str) -> None:
    show(f"Downloading {url}", err=True)
    try:
        with urllib.request.urlopen(url, timeout=SILENCE_SECONDS) as response, path.open("wb") as file:
            shutil.copyfileobj(response, file)
    except (OSError, ValueError, http.client.HTTPException) as error:
        raise AutotuneError(f"Cannot download {url}: {error}") from None
    if (digest := file_digest(path)) != sha256:
        raise AutotuneError(f"{url} is not the published file, and is not installed. Its SHA-256: {digest}")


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
