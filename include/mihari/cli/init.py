"""`mihari init`: put the DAG loaders and two starter monitors into an Airflow project."""

from pathlib import Path
from typing import Annotated

import typer

from mihari.errors import MihariError

STARTER = Path(__file__).parents[1] / "starter"

_NEXT_STEPS = """
Next, in {folder}:
  1. Edit include/monitors/*.yaml: point each at your table or query, and delete those you
     do not need. To try one on a file instead, see: mihari load --help
  2. Run: mihari check
  3. Have Airflow read {dags} as its DAG folder,
     and restart it if Mihari was installed while it ran.
  4. Unpause the DAGs. Each is named after its file: ads.yaml gives ads_daily."""


def init(
    folder: Annotated[
        Path, typer.Argument(metavar="DIR", help="Your Airflow project, new or not.")
    ],
) -> None:
    """Write the DAG loaders and starter monitors. Files that exist are left as they are."""
    files = sorted([*STARTER.glob("dags/*.py"), *STARTER.glob("include/monitors/*.yaml")])
    targets = {file: folder / file.relative_to(STARTER) for file in files}
    try:
        for target in targets.values():
            target.parent.mkdir(parents=True, exist_ok=True)
        for file, target in targets.items():
            print(f"{'wrote' if _create(target, file.read_bytes()) else 'kept '} {target}")
    except OSError as error:
        raise MihariError(
            f"{error.filename}: {error.strerror}; give a folder that you can write to"
        ) from None
    print(_NEXT_STEPS.format(folder=folder.resolve(), dags=folder.resolve() / "dags"))


def _create(path: Path, content: bytes) -> bool:
    try:
        with path.open("xb") as file:
            file.write(content)
    except FileExistsError:
        return False
    return True
