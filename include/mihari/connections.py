"""What the steps need from Airflow's connections, without importing Airflow."""

from typing import Protocol

from sqlalchemy import Engine


class Connections(Protocol):
    """Turns a connection id into a client. An unknown id raises `MihariError`."""

    def engine(self, connection: str) -> Engine: ...
