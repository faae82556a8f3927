"""The object store on S3. Keys, region and endpoint come from boto3's usual settings."""

from collections.abc import Iterator
from contextlib import contextmanager

import boto3
from botocore import exceptions

from mihari.errors import MihariError, UnavailableError
from mihari.store.objects import Objects, StoredObject, checked_key

_PASSING = ("RequestTimeout", "TooManyRequests")


class S3Objects(Objects):
    def __init__(self, bucket: str, prefix: str, setting: str) -> None:
        self._bucket = bucket
        self._setting = setting
        self._prefix = f"{prefix.strip('/')}/".lstrip("/")
        with self._explained():
            self._client = boto3.Session().client("s3")

    def put(self, key: str, content: bytes) -> None:
        with self._explained():
            self._client.put_object(Bucket=self._bucket, Key=self._full(key), Body=content)

    def get(self, key: str) -> bytes | None:
        with self._explained():
            try:
                answer = self._client.get_object(Bucket=self._bucket, Key=self._full(key))
            except self._client.exceptions.NoSuchKey:
                return None
            return answer["Body"].read()

    def list(self, prefix: str = "") -> Iterator[StoredObject]:
        pages = self._client.get_paginator("list_objects_v2")
        with self._explained():
            for page in pages.paginate(Bucket=self._bucket, Prefix=self._prefix + prefix):
                for found in page.get("Contents", []):
                    yield StoredObject(
                        found["Key"].removeprefix(self._prefix), found["LastModified"]
                    )

    def delete(self, key: str) -> None:
        with self._explained():
            self._client.delete_object(Bucket=self._bucket, Key=self._full(key))

    def check(self) -> None:
        with self._explained():
            self._client.list_objects_v2(Bucket=self._bucket, Prefix=self._prefix, MaxKeys=1)

    def _full(self, key: str) -> str:
        return self._prefix + checked_key(key)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        place = f"s3://{self._bucket}/{self._prefix}"
        fix = f"Check {self._setting}, and that the AWS credentials may read, write and list there"
        try:
            yield
        except exceptions.ClientError as error:
            code = error.response["Error"]["Code"]
            if error.response["ResponseMetadata"]["HTTPStatusCode"] >= 500 or code in _PASSING:
                raise UnavailableError(f"{place}: S3 answered {code}") from None
            raise MihariError(f"{place}: S3 answered {code}. {fix}") from None
        except (
            exceptions.ConnectionError,
            exceptions.HTTPClientError,
            exceptions.IncompleteReadError,
        ) as error:
            raise UnavailableError(f"{place}: no answer ({type(error).__name__})") from None
        except exceptions.BotoCoreError as error:
            raise MihariError(f"{place}: {error}. {fix}") from None
