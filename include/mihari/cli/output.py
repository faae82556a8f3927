"""A folder of output that gets all of its files or none."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from mihari.errors import MihariError


@contextmanager
def output_folder(out: Path) -> Iterator[Path]:
    """Gives a scratch folder, whose files move into `out` if nothing goes wrong."""
    try:
        out.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=out, prefix=".writing-") as scratch:
            yield Path(scratch)
            for file in Path(scratch).iterdir():
                file.replace(out / file.name)
    except OSError as error:
        raise MihariError(f"{out}: cannot write there ({error.strerror}); choose another") from None
