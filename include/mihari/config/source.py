"""Where a monitor reads from and writes to."""

from typing import Self

from pydantic import Field, SecretStr, model_validator

from mihari.config.section import LocalPath, Section


class Database(Section):
    """An Airflow connection or a SQLAlchemy URL. With neither, the embedded warehouse."""

    connection: str | None = None
    url: SecretStr | None = None

    @model_validator(mode="after")
    def _one_database(self) -> Self:
        if self.connection and self.url:
            raise ValueError("give either 'connection' or 'url', not both")
        return self


class Source(Database):
    table: str | None = None
    query: str | None = None
    query_file: LocalPath | None = None
    file: LocalPath | None = None
    # Plain name to the source's own. The series may take several columns.
    columns: dict[str, str | list[str]] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _one_place(self) -> Self:
        if sum(bool(x) for x in (self.table, self.query, self.query_file, self.file)) != 1:
            raise ValueError("give exactly one of 'table', 'query', 'query_file' and 'file'")
        if self.file and (self.connection or self.url):
            raise ValueError("a 'file' takes no 'connection' or 'url'")
        return self


class Destination(Database):
    table: str = Field(min_length=1)
