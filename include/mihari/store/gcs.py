"""The object store on Google Cloud Storage, with Google's default credentials."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

import requests
from google.api_core.exceptions import GoogleAPICallError, NotFound, RetryError
from google.auth.exceptions import GoogleAuthError, TransportError
from google.cloud import storage

from mihari.errors import MihariError, UnavailableError
from mihari.store.objects import Objects, StoredObject, checked_key


class GcsObjects(Objects):
    def __init__(self, bucket: str, prefix: str, setting: str) -> None:
        self._prefix = f"{prefix.strip('/')}/".lstrip("/")
        self._place = f"gs://{bucket}/{self._prefix}"
        self._setting = setting
        with self._explained():
            # Objects belong to their bucket, so no project is needed.
            self._bucket = storage.Client(project=None).bucket(bucket)

    def put(self, key: str, content: bytes) -> None:
        with self._explained():
            self._blob(key).upload_from_string(content, "application/octet-stream")

    def get(self, key: str) -> bytes | None:
        with self._explained(), suppress(NotFound):
            return bytes(self._blob(key).download_as_bytes())
        # A missing bucket gives the same answer as a missing object.
        self.check()
        return None

    def list(self, prefix: str = "") -> Iterator[StoredObject]:
        with self._explained():
            for blob in self._bucket.list_blobs(prefix=self._prefix + prefix):
                yield StoredObject(blob.name.removeprefix(self._prefix), blob.updated)

    def delete(self, key: str) -> None:
        with self._explained(), suppress(NotFound):
            self._blob(key).delete()

    def check(self) -> None:
        with self._explained():
            next(iter(self._bucket.list_blobs(prefix=self._prefix, max_results=1)), None)

    def _blob(self, key: str) -> storage.Blob:
        return self._bucket.blob(self._prefix + checked_key(key))

    @contextmanager
    def _explained(self) -> Iterator[None]:
        place = self._place
        fix = f"Check {self._setting}, and that Google's credentials may read, write and list there"
        try:
            yield
        except GoogleAPICallError as error:
            status = int(error.code or 500)
            if status in (408, 429) or status >= 500:
                raise UnavailableError(f"{place}: Google answered {status}") from None
            raise MihariError(f"{place}: Google answered {status}. {fix}") from None
        except (RetryError, TransportError, requests.RequestException) as error:
            raise UnavailableError(f"{place}: no answer ({type(error).__name__})") from None
        except GoogleAuthError as error:
            raise MihariError(f"{place}: {error}. {fix}") from None
