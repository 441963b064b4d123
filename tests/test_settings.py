from pathlib import Path

from autotune.tuning.options import Project, project_ops


def test_the_settings_name_files_from_the_root_of_the_repo(tmp_path, monkeypatch):
    folder = tmp_path / "modèle"
    folder.mkdir()
    settings = """
        [tool.autotune]
        spaces = "modèle"
        table = "modèle/réglé.py"
        opener = "modèle/open.py:open_device"
        ops = "modèle/ops.py, hamer.ops"
    """
    (tmp_path / "pyproject.toml").write_text(settings, encoding="utf-8")
    monkeypatch.chdir(tmp_path)
    project = Project.load(None)
    assert (project.spaces, project.table) == (folder, folder / "réglé.py")
    assert project.opener == f"{folder}/open.py:open_device"
    assert project_ops() == [str(Path(folder.name, "ops.py")), "hamer.ops"]


def test_doctor_notices_an_opener_that_is_not_there(run):
    run.write("pyproject.toml", '[tool.autotune]\nopener = "tools/open.py:open_device"\n')
    done = run("doctor", status=1)
    assert (
        "name no file:" in done.stdout and "open.py" in done.stdout and "Broken: device opener" in done.stderr
    )
