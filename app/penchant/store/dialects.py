"""The statements that Postgres and SQLite spell differently."""

from collections.abc import Iterable, Sequence
from typing import Any

import msgspec
from sqlalchemy import ARRAY, JSON, BigInteger, ColumnElement, Connection, Table, Text, bindparam
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler
from sqlalchemy.sql.functions import FunctionElement
from sqlalchemy.types import NullType

_COPY_TYPES = {int: "int8", float: "float8", str: "text", bool: "bool"}


class Among(FunctionElement[Any]):
    """`column IN (...)` with the whole list in one named parameter, so that no length limit applies."""

    inherit_cache = True

    def __init__(self, column: ColumnElement[Any], parameter: str) -> None:
        array = ARRAY[Any](Text if column.type.python_type is str else BigInteger)
        super().__init__(column, bindparam(parameter, type_=JSON().with_variant(array, "postgresql")))


@compiles(Among)
def _among(element: Among, compiler: SQLCompiler, **options: Any) -> str:
    column, values = (compiler.process(clause, **options) for clause in element.clauses)
    if compiler.dialect.name == "postgresql":
        return f"{column} = ANY({values})"
    return f"{column} IN (SELECT value FROM json_each({values}))"


class Gathered(FunctionElement[Any]):
    """A whole column as one list, which crosses to Python several times faster than rows do."""

    inherit_cache = True
    type = JSON().with_variant(NullType(), "postgresql")


@compiles(Gathered)
def _gathered(element: Gathered, compiler: SQLCompiler, **options: Any) -> str:
    gather = "array_agg" if compiler.dialect.name == "postgresql" else "json_group_array"
    return f"{gather}({compiler.process(element.clauses, **options)})"


def entries(dialect: str, parameter: str) -> str:
    """A table with a `key` and a `value` for each entry of a JSON object."""
    return (
        f"json_each_text(CAST(:{parameter} AS json))"
        if dialect == "postgresql"
        else f"json_each(:{parameter})"
    )


def insert_rows(connection: Connection, table: Table, rows: Iterable[Sequence[Any]]) -> None:
    """The quickest bulk insert. Each row has every column, in the table's order."""
    columns = ", ".join(f'"{column.name}"' for column in table.columns)
    if connection.dialect.name != "postgresql":
        if batch := list(rows):
            marks = ", ".join("?" * len(table.columns))
            connection.exec_driver_sql(f"INSERT INTO {table.name} ({columns}) VALUES ({marks})", batch)
        return
    driver: Any = connection.connection.driver_connection
    with (
        driver.cursor() as cursor,
        cursor.copy(f"COPY {table.name} ({columns}) FROM STDIN (FORMAT BINARY)") as copy,
    ):
        copy.set_types([_COPY_TYPES[column.type.python_type] for column in table.columns])
        for row in rows:
            copy.write_row(row)


def to_json(value: object) -> str | None:
    """An empty list or object is stored as NULL."""
    return msgspec.json.encode(value).decode() if value else None


def from_json(text: str | None) -> Any:
    return None if text is None else msgspec.json.decode(text)
