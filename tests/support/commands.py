"""The command line, run in this process as a user would type it."""

import sys
from typing import NamedTuple

import pytest

from mihari.cli.app import main


class Outcome(NamedTuple):
    code: int
    out: str
    err: str


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    """Runs in `tmp_path`, which holds the monitors too. Any error but a plain exit is raised."""
    monkeypatch.setenv("MIHARI_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("MIHARI_MONITORS", str(tmp_path))
    monkeypatch.chdir(tmp_path)

    def run(line):
        monkeypatch.setattr(sys, "argv", ["mihari", *line.split()])
        with pytest.raises(SystemExit) as stopped:
            main()
        return Outcome(stopped.value.code, *capsys.readouterr())

    return run
