from pathlib import Path
from unicodedata import normalize

import pytest

from autotune.tuning.options import Project, project_ops

FORMS = ["NFC", "NFD"]


@pytest.mark.parametrize("typed", FORMS)
@pytest.mark.parametrize("on_disk", FORMS)
def test_an_accent_finds_its_folder_however_either_is_stored(tmp_path, monkeypatch, typed, on_disk):
    folder = tmp_path / normalize(on_disk, "modèle")
    folder.mkdir()
    settings = """
        [tool.autotune]
        spaces = "modèle"
        table = "modèle/réglé.py"
        opener = "modèle/open.py:open_device"
        ops = "modèle/ops.py, hamer.ops"
    """
    (tmp_path / "pyproject.toml").write_text(normalize(typed, settings), encoding="utf-8")
    monkeypatch.chdir(tmp_path)
    project = Project.load(None)
    assert (project.spaces, project.table) == (folder, folder / normalize("NFC", "réglé.py"))
    assert project.opener == f"{folder}/open.py:open_device"
    assert project_ops() == [str(Path(folder.name, "ops.py")), "hamer.ops"]


def test_doctor_notices_an_opener_that_is_not_there(run):
    run.write("pyproject.toml", '[tool.autotune]\nopener = "tools/open.py:open_device"\n')
    done = run("doctor", status=1)
    assert "open.py, which is no file" in done.stdout and "Broken: device opener" in done.stderr
