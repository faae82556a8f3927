"""Warehouses behind real Airflow connections: servers on loopback, and emulators of the clouds'."""

import json
import os
import subprocess
import uuid
from contextlib import contextmanager
from datetime import date, datetime
from types import MappingProxyType
from unittest.mock import patch

import sqlalchemy as sa

from demo.home import PROJECT
from demo.services import free_port
from mihari.orchestration.connections import AirflowConnections
from mihari.sources.databases import TableName
from tests.support.servers import MySQL, PostgreSQL, Server

TYPES = {"date": "date", "text": "varchar(200)", "int": "bigint", "float": "double precision"}


class Warehouse:
    """One that is running. `enter` gives a test an empty schema and the connection 'warehouse'."""

    types = MappingProxyType({})
    # The first of a table's three names, where it has three.
    catalog = None

    def __init__(self, server=None):
        self.server = server

    def enter(self, monkeypatch):
        self.schema = f"test_{uuid.uuid4().hex}"
        monkeypatch.setenv("AIRFLOW_CONN_WAREHOUSE", json.dumps(self.fields))
        self.sql(f"create schema {self.schema}")

    def name(self, table):
        """The table's longest name."""
        return ".".join(filter(None, (self.catalog, self.schema, table)))

    def quoted(self, table):
        return TableName.parse(self.name(table)).quoted(self.engine().dialect)

    def engine(self):
        return AirflowConnections().engine("warehouse")

    def sql(self, statement):
        engine = self.engine()
        with engine.connect() as connection:
            result = connection.exec_driver_sql(
                statement, execution_options={"no_parameters": True}
            )
            rows = list(map(tuple, result)) if result.returns_rows else []
            connection.commit()
        engine.dispose()
        return rows

    def create(self, table, columns, rows):
        """Make a table. `columns` gives each name a key of `TYPES` or of `types`."""
        types = [(TYPES | self.types)[kind] for kind in columns.values()]
        definitions = ", ".join(map(" ".join, zip(columns, types, strict=True)))
        self.sql(f"create table {self.quoted(table)} ({definitions}){self.table_options}")
        self.insert(table, rows)

    def insert(self, table, rows):
        values = ", ".join(f"({', '.join(map(self.literal, row))})" for row in rows)
        self.sql(f"insert into {self.quoted(table)} values {values}")

    table_options = ""

    def literal(self, value):
        if isinstance(value, list | dict):
            value = json.dumps(value)
        if isinstance(value, str | date):
            return f"'{value}'"
        return "null" if value is None else str(value)

    @contextmanager
    def counting(self):
        """Collect the statements that reach it. A driver's loop over rows counts once a row."""
        with recorded() as sent:
            yield sent


class OnAServer(Warehouse):
    @classmethod
    @contextmanager
    def running(cls):
        with cls.server_type.running() as server:
            yield cls(server)


class Postgres(OnAServer):
    server_type = PostgreSQL
    types = MappingProxyType({"clock": "timestamp", "instant": "timestamptz", "json": "jsonb"})
    catalog = "postgres"
    json_path = "payload->>'day'"

    @property
    def fields(self):
        return {"conn_type": "postgres", "schema": "postgres", **_login(self.server)}


class MySql(OnAServer):
    server_type = MySQL
    types = MappingProxyType({"clock": "datetime", "instant": "timestamp", "json": "json"})
    json_path = "payload->>'$.day'"

    @property
    def fields(self):
        return {"conn_type": "mysql", "extra": {"client": "pymysql"}, **_login(self.server)}

    @contextmanager
    def counting(self):
        """Its driver packs rows together, so the server is asked."""

        def questions():
            return int(self.sql("show global status like 'Questions'")[0][1])

        sent = []
        before = questions()
        yield sent
        sent += range(questions() - before)


class Snowflake(Warehouse):
    """Snowflake's own provider and dialect, on fakesnow in place of the connector's session."""

    types = MappingProxyType(
        {"clock": "timestamp_ntz", "instant": "timestamp_tz", "json": "variant"}
    )
    catalog = "analytics"
    json_path = "payload:day::date"
    fields = MappingProxyType(
        {
            "conn_type": "snowflake",
            "login": "mihari",
            "password": "testing",
            "schema": "public",
            "extra": {"account": "testing", "database": "analytics", "host": "127.0.0.1"},
        }
    ).copy()

    @classmethod
    @contextmanager
    def running(cls):
        import fakesnow

        with fakesnow.patch():
            yield cls()


class ClickHouse(Warehouse):
    """ClickHouse's own engine, in this process."""

    types = MappingProxyType(
        {
            "text": "Nullable(String)",
            "int": "Nullable(Int64)",
            "clock": "DateTime('UTC')",
            "instant": "DateTime64(3, 'UTC')",
            "json": "String",
        }
    )
    table_options = " engine = MergeTree order by tuple()"
    json_path = "JSONExtractString(payload, 'day')"

    @classmethod
    @contextmanager
    def running(cls):
        import clickhouse_connect

        # Its data lasts while any client is open.
        keeper = clickhouse_connect.get_client(interface="chdb")
        yield cls()
        keeper.close()

    @property
    def fields(self):
        extra = {"client_kwargs": {"interface": "chdb"}}
        return {"conn_type": "clickhouse", "host": "127.0.0.1", "extra": extra}

    def sql(self, statement):
        return super().sql(statement.replace("create schema", "create database"))


class BigQueryEmulator(Server):
    as_user = MappingProxyType({})
    programs = PROJECT / ".servers/bigquery"

    def set_up(self):
        """Install the extension that it loads from its file, so that it fetches nothing."""
        (extension,) = self.programs.glob("lib/*/site-packages/**/spatial.duckdb_extension")
        code = f"import duckdb; duckdb.connect().install_extension({str(extension)!r})"
        self._run("python", "-c", code)

    @property
    def command(self):
        ports = "--rest-port", str(self.port), "--grpc-port", str(free_port())
        return "bqemulator", "start", *ports, "--project", "ad-ops", "--log-level", "info"

    def answers(self):
        import socket

        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def _spawn(self, name, *arguments):
        environment = {"HOME": str(self.folder), "BQEMU_ENABLE_FORMAT_EXTENSIONS": "false"}
        with (self.folder / "log").open("a") as log:
            command = [self.programs / "bin" / name, *arguments]
            return subprocess.Popen(command, stdout=log, stderr=log, env=environment)


class BigQuery(Warehouse):
    """Google's own provider, dialect and client, on bqemulator."""

    types = MappingProxyType(
        {
            "text": "string",
            "int": "int64",
            "float": "float64",
            "clock": "datetime",
            "instant": "timestamp",
            "json": "json",
        }
    )
    catalog = "ad-ops"
    json_path = "json_value(payload, '$.day')"

    @classmethod
    @contextmanager
    def running(cls):
        with BigQueryEmulator.running() as server:
            endpoint = f"http://127.0.0.1:{server.port}"
            with patch.dict(os.environ, BIGQUERY_EMULATOR_HOST=endpoint):
                yield cls(server)

    @property
    def fields(self):
        return {"conn_type": "gcpbigquery", "extra": {"project": "ad-ops", "is_anonymous": True}}

    @contextmanager
    def counting(self):
        """Count every request to its API, since jobs are started past SQLAlchemy too."""
        import requests

        with patch.object(
            requests.Session, "send", autospec=True, side_effect=requests.Session.send
        ) as send:
            yield send.call_args_list


WAREHOUSES = {
    "postgresql": Postgres,
    "mysql": MySql,
    "snowflake": Snowflake,
    "bigquery": BigQuery,
    "clickhouse": ClickHouse,
}


@contextmanager
def recorded():
    """Collect what any engine sends, as pairs of a statement and its parameters."""
    sent = []

    def note(connection, cursor, statement, parameters, context, many):
        sent.extend((statement, one) for one in (parameters if many else [parameters]))

    sa.event.listen(sa.Engine, "before_cursor_execute", note)
    try:
        yield sent
    finally:
        sa.event.remove(sa.Engine, "before_cursor_execute", note)


def dates_in(parameters):
    """The days among a statement's parameters, whether they are dates, times or ISO text."""
    values = parameters.values() if isinstance(parameters, dict) else parameters or ()
    texts = [str(one)[:10] for one in values if isinstance(one, date | datetime | str)]
    return sorted(date.fromisoformat(text) for text in texts if text[:4].isdigit() and "-" in text)


def _login(server):
    return {
        "host": "127.0.0.1",
        "port": server.port,
        "login": "mihari",
        "password": server.password,
    }
