"""What `make up` serves. tests/browser covers the rest of the demo."""

import shutil

from demo.home import MONITORS
from demo.up import link_monitors
from mihari.cli.init import STARTER


def test_the_demos_monitors_stand_in_for_unedited_starters_only(tmp_path):
    own = shutil.copytree(STARTER / "include" / "monitors", tmp_path / "own")
    for name in ("mats", "shop"):
        (own / f"{name}.yaml").write_text("kind: mats\nsource: {table: mine}\n")
    for _ in range(2):
        link_monitors(tmp_path / "served", own)
    served = {path.name: path.readlink().parent for path in (tmp_path / "served").iterdir()}
    assert served == {"ads.yaml": MONITORS, "mats.yaml": own, "shop.yaml": own}
