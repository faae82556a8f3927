import pytest

from mihari.cli.init import init
from mihari.config.loading import load_monitor, monitor_files
from mihari.errors import MihariError


def test_a_new_folder_gets_loaders_monitors_and_next_steps(tmp_path, capsys):
    project = tmp_path / "new" / "my [project]"
    init(project)
    assert sorted(path.name for path in (project / "dags").iterdir()) == [
        "mihari_broken_monitors.py",
        "mihari_monitors.py",
    ]
    monitors = map(load_monitor, monitor_files(project / "include" / "monitors"))
    assert [monitor.kind for monitor in monitors] == ["ads", "mats"]
    said = capsys.readouterr().out
    assert "mihari check" in said
    assert str(project / "dags") in said


def test_existing_files_are_kept(tmp_path, capsys):
    mine = tmp_path / "include" / "monitors" / "ads.yaml"
    mine.parent.mkdir(parents=True)
    mine.write_text("my own")
    init(tmp_path)
    assert mine.read_text() == "my own"
    assert mine.with_stem("mats").exists()
    assert f"kept  {mine}" in capsys.readouterr().out


def test_a_file_in_the_way_is_named_and_no_file_is_written(tmp_path):
    (tmp_path / "include").write_text("")
    with pytest.raises(MihariError, match=r"include.*give a folder"):
        init(tmp_path)
    assert [path.name for path in tmp_path.rglob("*") if path.is_file()] == ["include"]
