"""Defines where a monitor reads from and writes to."""

from typing import Annotated, ClassVar, Literal, Self
from zoneinfo import ZoneInfo

from pydantic import Field, SecretStr, model_validator

from mihari.config.section import ConnectionId, LocalPath, Section, suggestion

DateOrder = Literal["dmy", "mdy", "ymd"]
DecimalMark = Literal["point", "comma"]
Unit = Literal["g", "kg", "lb", "oz", "currency", "micros"]
# A bucket's URL stays text; anything else is a path.
Location = Annotated[
    Annotated[str, Field(pattern="^(s3|gs)://[^/@:]*(/|$)")] | LocalPath,
    Field(union_mode="left_to_right"),
]


class Database(Section):
    """Names an Airflow connection or a SQLAlchemy URL. With neither, the embedded warehouse."""

    connection: ConnectionId | None = None
    url: SecretStr | None = None

    @model_validator(mode="after")
    def _one_database(self) -> Self:
        if self.connection and self.url:
            raise ValueError("give either 'connection' or 'url', not both")
        return self


class RowList(Database):
    """Names a table, query or file whose rows are a list, such as of events or budgets."""

    plain_columns: ClassVar[tuple[str, ...]]

    table: str | None = None
    query: str | None = None
    file: LocalPath | None = None
    # Plain name to the list's own; [] takes none.
    columns: dict[str, str | list[str]] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _one_place(self) -> Self:
        if sum(map(bool, (self.table, self.query, self.file))) != 1:
            raise ValueError("give exactly one of 'table', 'query' and 'file'")
        if self.file and (self.connection or self.url):
            raise ValueError("a 'file' takes no 'connection' or 'url'")
        for plain, own in self.columns.items():
            if plain not in self.plain_columns:
                raise ValueError(f"columns: no {plain!r}; {suggestion(plain, self.plain_columns)}")
            if isinstance(own, list) and len(own) > 1:
                raise ValueError(f"columns: map {plain!r} to one column")
        return self


class Reading(Section):
    """Settles how to read a source that could be read in more than one way."""

    # Plain name to the source's own. The series may take several columns; [] takes none.
    columns: dict[str, str | list[str]] = Field(default_factory=dict)
    date_order: DateOrder | None = None
    decimal: DecimalMark | None = None
    unit: Unit | None = None
    # The zone of times written without one, if it is not the monitor's.
    written_in: ZoneInfo | None = None
    # Column names for a file that has none.
    header: list[str] | None = None
    sheet: str | None = None


class Source(Database, Reading):
    table: str | None = None
    query: str | None = None
    query_file: LocalPath | None = None
    file: Location | None = None
    folder: Location | None = None
    pattern: str = "*"

    @model_validator(mode="after")
    def _one_place(self) -> Self:
        places = (self.table, self.query, self.query_file, self.file, self.folder)
        if sum(map(bool, places)) != 1:
            raise ValueError(
                "give exactly one of 'table', 'query', 'query_file', 'file' and 'folder'"
            )
        if (self.file or self.folder) and (self.connection or self.url):
            raise ValueError("a 'file' or 'folder' takes no 'connection' or 'url'")
        if self.pattern != "*" and not self.folder:
            raise ValueError("'pattern' chooses among the files of a 'folder'; remove it")
        if str(self.file or self.folder).startswith("gs://"):
            raise ValueError("files are read from a path or s3://; for gs://, use a BigQuery table")
        return self

    @property
    def is_sql(self) -> bool:
        """Whether it is a table or a query."""
        return not (self.file or self.folder)

    @property
    def hidden_parts(self) -> tuple[bytes, str]:
        """Return what a dump of the keys omits: the query file's text, and the URL less login."""
        file = self.query_file
        url = self.url.get_secret_value() if self.url else ""
        query = file.read_bytes() if file and file.is_file() else b""
        return query, url.rpartition("@")[2].partition("?")[0]


class Destination(Database):
    table: str | None = None
    # For Parquet files.
    folder: Location | None = None

    @model_validator(mode="after")
    def _one_place(self) -> Self:
        if bool(self.table) == bool(self.folder):
            raise ValueError("give either 'table' or 'folder'")
        if self.folder and (self.connection or self.url):
            raise ValueError("a 'folder' takes no 'connection' or 'url'")
        return self


class Wait(Database):
    """Says how long a run waits for its day's rows, and what may tell it that all have come."""

    hours: float = Field(default=3, ge=0, le=20)
    # Runs on the source's database, unless this section names another.
    query: str | None = None

    @model_validator(mode="after")
    def _database_is_used(self) -> Self:
        if (self.connection or self.url) and not self.query:
            raise ValueError("'connection' and 'url' say where the 'query' runs; give one")
        return self
