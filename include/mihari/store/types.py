"""Text and times that behave alike on every database."""

from datetime import UTC, datetime
from typing import Any

from sqlalchemy import Dialect, Unicode
from sqlalchemy.types import TypeDecorator, TypeEngine

CHARSET: dict[str, Any] = {"mysql_charset": "utf8mb4", "mariadb_charset": "utf8mb4"}


class Name(TypeDecorator[str]):
    """Text that equals only itself. MySQL would take 'Café', 'cafe' and 'cafe ' for one key."""

    impl = Unicode
    cache_ok = True

    def __init__(self, length: int) -> None:
        super().__init__(length)
        self.length = length

    def load_dialect_impl(self, dialect: Dialect) -> TypeEngine[str]:
        if dialect.name not in ("mysql", "mariadb"):
            return Unicode(self.length)
        on_mariadb = getattr(dialect, "is_mariadb", False)
        return Unicode(
            self.length, collation="utf8mb4_nopad_bin" if on_mariadb else "utf8mb4_0900_bin"
        )


def stored_time(moment: datetime) -> datetime:
    return moment.astimezone(UTC).replace(tzinfo=None)
