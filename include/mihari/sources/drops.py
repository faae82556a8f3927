"""The files of a folder or an S3 prefix, in the order in which they restate each other."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory

from mihari.errors import MihariError, UnavailableError
from mihari.sources import limits

_SUFFIXES = (".csv", ".tsv", ".gz", ".xlsx", ".parquet")


@contextmanager
def local_files(location: Path | str, pattern: str | None) -> Iterator[dict[str, Path]]:
    """Name to local path: of the one file or, given a pattern, of those in the folder.

    Objects on S3 are copied to a temporary folder that lasts as long as this context.
    """
    if isinstance(location, str):
        with TemporaryDirectory(prefix="mihari-") as folder:
            yield _download(location, pattern, Path(folder))
    elif pattern is None:
        yield {str(location): location}
    elif location.is_dir():
        inside = [p.relative_to(location).as_posix() for p in location.rglob("*") if p.is_file()]
        yield {str(location / n): location / n for n in _drops(location, inside, pattern)}
    else:
        raise MihariError(f"{location}: no such folder; check the path")


def _drops(folder: object, names: list[str], pattern: str) -> list[str]:
    """The data files among `names`, sorted with numbers as numbers.

    >>> _drops("ads", ["d10.csv", "d9 (1).csv", "d9.csv", "_tmp/d1.csv", "notes.md"], "*")
    ['d9.csv', 'd9 (1).csv', 'd10.csv']
    """
    chosen = [
        name
        for name in names
        if (name.lower().endswith(_SUFFIXES) if pattern == "*" else fnmatchcase(name, pattern))
        # Hidden files, Spark's work in progress and Excel's locks.
        and not any(part.startswith((".", "_", "~$")) for part in PurePosixPath(name).parts)
    ]
    limits.check(folder, len(chosen), limits.FILES, "files", "archive the old ones")
    return sorted(chosen, key=lambda name: (_natural(name), name))


def _natural(name: str) -> str:
    stem = re.sub(r"(\.[A-Za-z]+)+$", "", name)
    return re.sub("[0-9]+", lambda digits: digits[0].zfill(20), stem)


def _download(url: str, pattern: str | None, folder: Path) -> dict[str, Path]:
    # Imported here because it costs a quarter of a second, and most sources are not on S3.
    import boto3
    from botocore.exceptions import BotoCoreError, ClientError, ConnectionError, HTTPClientError

    bucket, _, key = url.removeprefix("s3://").partition("/")
    try:
        client = boto3.client("s3")
        keys = [key]
        if pattern is not None:
            prefix = f"{key.rstrip('/')}/" if key else ""
            pages = client.get_paginator("list_objects_v2").paginate(Bucket=bucket, Prefix=prefix)
            inside = [o["Key"][len(prefix) :] for page in pages for o in page.get("Contents", ())]
            keys = [prefix + name for name in _drops(url, inside, pattern)]
        files = {}
        for number, key in enumerate(keys):
            name, found = f"s3://{bucket}/{key}", client.get_object(Bucket=bucket, Key=key)
            limits.check(name, found["ContentLength"], limits.FILE_BYTES, "bytes", "split the file")
            files[name] = folder / str(number)
            with files[name].open("wb") as copy:
                copy.writelines(found["Body"].iter_chunks(2**20))
    except (ConnectionError, HTTPClientError) as error:
        raise UnavailableError(f"{url}: S3 did not answer: {error}") from None
    except (ClientError, BotoCoreError) as error:
        status = getattr(error, "response", {}).get("ResponseMetadata", {}).get("HTTPStatusCode", 0)
        failure = UnavailableError if status >= 500 else MihariError
        raise failure(f"{url}: {error}; check the address and the AWS credentials") from None
    return files
