"""Each limit refuses in a process that has too little memory to do otherwise."""

import gzip
import json
import os
import subprocess
import sys
import zipfile

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from mihari.sources import limits
from tests.support.sources import ADS

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's RLIMIT_DATA")

READ_EACH = """
import json, pathlib, resource, sys
resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30))
from mihari.sources import limits
from tests.support.sources import read, refusal
stated, said = limits.FILE_BYTES, {}
for path in pathlib.Path(sys.argv[1]).iterdir():
    # Unpacking up to the stated limit would take several seconds.
    limits.FILE_BYTES = 2**26 if path.name == "packed" else stated
    said[path.name] = refusal(read, path)
print(json.dumps(said))
"""

EXPECTED = {
    "large": "more than 4,294,967,296 bytes",
    "packed": "bytes unpacked",
    "workbook": "more than 1,073,741,824 bytes unpacked",
    "lines": "more than 100,000,000 rows",
    "parquet": "more than 100,000,000 rows",
    "folder": "more than 20,000 files",
    "series": "more than 500,000 series",
    "name": "is over 500 characters",
    "year": "line 3, column 'date': '9999-12-31' is not a date from 1990 to 2099",
    "span": "span, line 3); correct the stray date",
    "grid": "more than 200,000,000 series-days",
}


def write_large_files(folder):
    with (folder / "large").open("wb") as sparse:
        sparse.truncate(limits.FILE_BYTES + 1)
    (folder / "packed").write_bytes(gzip.compress(b"x" * 2**20) * 5000)
    (folder / "lines").write_bytes(gzip.compress(b"\n" * 10**6) * 101)
    with zipfile.ZipFile(folder / "workbook", "w") as book:
        book.writestr("xl/workbook.xml", "")
        book.filelist[0].file_size = limits.WORKBOOK_BYTES + 1
    nulls = pa.table({"date": pa.nulls(10**6)})
    pq.write_table(pa.concat_tables([nulls] * 101), folder / "parquet")
    (folder / "folder").mkdir()
    for number in range(limits.FILES + 1):
        (folder / "folder" / f"{number}.csv").hardlink_to(folder / "workbook")


def write_wide_tables(folder):
    def table(name, keys):
        (folder / name).write_text(ADS + "".join(f"{day},{key},1,1,1,1\n" for day, key in keys))

    table("series", (("2026-03-09", number) for number in range(limits.SERIES + 1)))
    table("name", [("2026-03-09", "x" * 100_000)])
    table("year", [("2026-03-09", "A"), ("9999-12-31", "A")])
    table("span", [("2026-03-09", "A"), ("2062-03-09", "A")])
    table("grid", [("2007-03-09", "A"), *(("2026-03-09", number) for number in range(30_000))])


def test_every_limit_under_a_memory_cap(tmp_path, request):
    write_large_files(tmp_path)
    write_wide_tables(tmp_path)
    # These reserve address space by the core, which would count against the cap.
    thrifty = {"ARROW_DEFAULT_MEMORY_POOL": "system", "OPENBLAS_NUM_THREADS": "1"}
    done = subprocess.run(
        [sys.executable, "-c", READ_EACH, tmp_path],
        cwd=request.config.rootpath,
        env=os.environ | thrifty,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    said = json.loads(done.stdout)
    for name, expected in EXPECTED.items():
        assert expected in said[name]
