import pytest

from mihari.config.settings import Settings
from tests.support.timeline import Timeline, bad, day, fine

FAR = "--from 2999-01-01 --to 2999-01-03"


@pytest.fixture
def ads(command, tmp_path):
    (tmp_path / "ads.yaml").write_text("kind: ads\nsource: {table: t}\n")
    timeline = Timeline.at(Settings.from_environment())
    timeline.publish(bad("Over", 0))
    timeline.daily(
        bad("[red]Sale*", 1, stake=900, at_stake="9 lost"), bad("[red]Sale2", 1), fine("Over", 1)
    )
    return timeline


def test_incidents_are_listed_by_stake_and_acknowledged_reversibly(command, ads):
    _, first, second = command("incidents list ads").out.splitlines()
    assert (first.split()[:3], second.split()[0]) == (["2", "opened", "[red]Sale*"], "3")
    assert "resolved" in command("incidents list ads --all --series Over").out
    assert "by 'aiko'" in command("incidents acknowledge ads 2 --author aiko").out
    assert "acknowledged" in command("incidents list ads --limit 1").out
    assert "not acknowledged" in command("incidents acknowledge ads 2 --undo --author ben").out
    shown = command("incidents show ads 2").out
    assert all(words in shown for words in ("outbox_slack: opened", "by aiko", "by ben", "9 lost"))


def test_a_series_own_name_is_never_a_pattern(command, ads):
    days = f"--from {day(1)} --to {day(2)} --reason sale"
    assert "matches 1 of" in command(f"silence add ads [red]Sale* {days}").out
    assert "matches 2 of" in command(f"silence add ads [red]S* {days}").out
    assert "check the spelling" in command(f"silence add ads [red]S* {days} --exact").out
    assert [one.covers("[red]Sale2", day(2)) for one in ads.silences.all()] == [False, True, False]


def test_a_planned_silence_is_listed_until_someone_ends_it(command, ads):
    command(f"silence add ads Over {FAR} --reason sale --author aiko")
    assert command("silence list ads").out.splitlines()[1].split() == [
        *("1", "planned", "Over", "2999-01-01", "2999-01-03", "sale", "aiko")
    ]
    command("silence end ads 1 --author ben")
    assert "No silence holds" in command("silence list ads").out
    assert command("silence list ads --all").out.split()[-2:] == ["aiko", "ben"]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--to 2020-01-01 --reason x", "end it later"),
        ("--to 2999-01-01 --reason x", "at most 366 days"),
        (f"{FAR} --reason=", "needs a reason"),
    ],
)
def test_a_bad_silence_is_refused(command, ads, options, words):
    code, _, err = command(f"silence add ads Over {options}")
    assert (code, words in err, ads.silences.all()) == (1, True, [])
