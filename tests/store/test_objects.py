from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest

from mihari.errors import MihariError, UnavailableError
from mihari.store.objects import open_objects
from tests.support.ports import refusing_port


@pytest.fixture(params=["folder", "s3"])
def url(request, tmp_path):
    if request.param == "folder":
        return str(tmp_path / "objects")
    return f"s3://{request.getfixturevalue('s3_bucket')}/mihari"


def keys(objects, prefix=""):
    return [entry.key for entry in objects.list(prefix)]


def test_puts_gets_replaces_and_deletes(url):
    objects = open_objects(url)
    key = "runs/manual__2026-03-09T08:00:00+09:00/広告 1%.bin"
    assert (objects.get(key), keys(objects)) == (None, [])
    objects.put(key, b"old")
    objects.put(key, b"")
    assert (objects.get(key), keys(objects), objects.get("runs")) == (b"", [key], None)
    objects.delete(key)
    objects.delete(key)
    assert (objects.get(key), keys(objects)) == (None, [])


def test_a_view_can_be_written_to_and_outlasts_its_object(url):
    objects = open_objects(url)
    objects.put("a/b", b"old")
    view = objects.view("a/b")
    view[:1] = b"O"
    assert objects.get("a/b") == b"old"
    objects.put("a/b", b"")
    assert (view, objects.view("a/b")) == (b"Old", b"")
    assert objects.view("a") is objects.view("a/c") is None


def test_lists_by_prefix_in_order_with_times(url):
    objects = open_objects(url)
    for key in ["b/2", "a/10/x", "a/1", "ab", "a/2"]:
        objects.put(key, b"x")
    open_objects(url + "-neighbour").put("a/9", b"x")
    assert keys(objects, "a") == ["a/1", "a/10/x", "a/2", "ab"]
    assert keys(objects, "a/") == ["a/1", "a/10/x", "a/2"]
    assert keys(objects, "a/1") == ["a/1", "a/10/x"]
    assert abs(next(objects.list()).modified - datetime.now(UTC)) < timedelta(hours=1)


def test_keys_cannot_leave_the_store(url):
    objects = open_objects(url)
    for key in ["../x", "a/../../x", "a//x", ""]:
        with pytest.raises(MihariError, match="cannot name a stored file"):
            objects.put(key, b"x")


def test_a_folders_readers_never_see_a_part_while_others_write_and_delete(tmp_path):
    objects = open_objects(str(tmp_path))
    size = 200_000

    def work(n):
        objects.put("a/b/shared", bytes([n]) * size)
        seen = objects.get("a/b/shared")
        objects.delete("a/b/shared")
        return seen is None or seen == seen[:1] * size

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(work, range(40)))
    assert list(tmp_path.iterdir()) == []


def test_s3_listings_go_past_the_first_page(s3_bucket, monkeypatch):
    monkeypatch.setenv("MOTO_S3_DEFAULT_MAX_KEYS", "2")
    objects = open_objects(f"s3://{s3_bucket}")
    for key in "abcde":
        objects.put(key, b"x")
    assert keys(objects) == list("abcde")


def test_a_missing_bucket_is_not_a_missing_key(s3_bucket):
    with pytest.raises(MihariError, match=r"NoSuchBucket.*MIHARI_OBJECTS_URL"):
        open_objects(f"s3://{s3_bucket}-typo").get("a")


def test_s3_away_is_worth_a_retry(monkeypatch):
    monkeypatch.setenv("AWS_MAX_ATTEMPTS", "1")
    with refusing_port() as port:
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{port}")
        with pytest.raises(UnavailableError, match="s3://bucket/"):
            open_objects("s3://bucket").put("a", b"x")


def test_other_places_are_refused(tmp_path):
    with pytest.raises(MihariError, match="s3://bucket/prefix"):
        open_objects("az://bucket")
    (tmp_path / "file").touch()
    with pytest.raises(MihariError, match="can write to"):
        open_objects(str(tmp_path / "file")).put("a/b", b"x")
