"""The few statements that every call needs, written from the models.

The ORM builds a query afresh each time, which took ten times as long as running these.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from datetime import datetime
from functools import cache
from operator import itemgetter
from typing import Any, Literal, TypeVar
from uuid import UUID

from django.db import DEFAULT_DB_ALIAS, connections
from django.db.models import Field, Model, TextChoices
from django.db.models.base import ModelState

Row = TypeVar("Row", bound=Model)
Columns = dict[str, Any]  # By the attribute's name, such as `run_id`.
Lock = Literal["", "wait", "skip"]

_PLAIN = {str, int, bool, type(None)}
_LOCKS = {"": "", "wait": " ORDER BY 1 FOR NO KEY UPDATE", "skip": " FOR NO KEY UPDATE SKIP LOCKED"}


def select(
    model: type[Row],
    name: str,
    values: Collection[Any],
    *,
    also: str = "",
    without: tuple[str, ...] = (),
    lock: Lock = "",
) -> list[Row]:
    """The rows in which a column has one of the values. `also` is SQL, and never from a user.

    Locks are taken in the order of the primary key, so that two processes cannot deadlock.
    """
    names, database = _names(model, without), connections[DEFAULT_DB_ALIAS]
    converters, rows = _converters(model, names), []
    for found in columns_of(model, names, {name: values}, also=also, lock=lock):
        row = dict(zip(names, found, strict=True))
        for attribute, convert, column in converters:
            if row[attribute] is not None:
                row[attribute] = convert(row[attribute], column, database)
        rows.append(_instance(model, row, is_saved=True))
    return rows


def columns_of(
    model: type[Model],
    names: tuple[str, ...],
    wanted: Mapping[str, Collection[Any]],
    *,
    also: str = "",
    lock: Lock = "",
) -> list[tuple[Any, ...]]:
    """As the database gives them, from the rows in which any `wanted` column has a wanted value."""
    fields = _fields(model)
    tests = [_among(fields[name], values) for name, values in wanted.items() if values]
    if not tests:
        return []
    database = connections[DEFAULT_DB_ALIAS]
    sql = f"{_selecting(model, names)} WHERE ({' OR '.join(tests)})"
    sql += f" AND {also}" if also else ""
    sql += _LOCKS[lock] if database.features.has_select_for_update else ""
    with database.cursor() as cursor:
        cursor.execute(sql, _parameters(model, wanted))
        return cursor.fetchall()


def lock_or_make(
    model: type[Row], keys: Collection[Any], make: Callable[[Any], Row]
) -> dict[Any, Row]:
    """The rows with these primary keys, locked. One that does not exist yet is made."""
    name = model._meta.pk.attname
    # All are made before any is locked, so that every process locks them in the same order.
    # One row alone has no order, and is usually there.
    found = select(model, name, keys, lock="wait" if len(keys) == 1 else "")
    if missing := set(keys) - {row.pk for row in found}:
        model._default_manager.bulk_create(map(make, sorted(missing)), ignore_conflicts=True)
    if missing or len(keys) > 1:
        found = select(model, name, keys, lock="wait")
    return {row.pk: row for row in found}


def new(model: type[Row], **columns: Any) -> Row:
    """Like `model(**columns)`, by attribute names such as `run_id`."""
    fixed, computed = _defaults(model)
    return _instance(model, fixed | {name: make() for name, make in computed} | columns)


def copy_of(row: Row) -> Row:
    """Of an unsaved one."""
    copy = _instance(type(row), vars(row))
    copy._state.fields_cache = dict(row._state.fields_cache)
    return copy


def _instance(model: type[Row], values: Columns, *, is_saved: bool = False) -> Row:
    """As unpickling makes one. `Model.__init__` takes longer than reading the row did."""
    row = model.__new__(model)
    vars(row).update(values)
    row._state = ModelState()
    if is_saved:
        row._state.adding, row._state.db = False, DEFAULT_DB_ALIAS
    return row


def attach(objects: Sequence[Model], name: str, *, without: tuple[str, ...] = ()) -> None:
    """Load what one foreign key of each points to."""
    if objects:
        field: Any = objects[0]._meta.get_field(name)
        wanted = {getattr(each, field.attname) for each in objects} - {None}
        found = {row.pk: row for row in select(field.related_model, "id", wanted, without=without)}
        for each in objects:
            field.set_cached_value(each, found.get(getattr(each, field.attname)))


def insert(objects: Sequence[Model]) -> None:
    """Their primary keys must be set. No signal is sent."""
    if not objects:
        return
    model, database = type(objects[0]), connections[DEFAULT_DB_ALIAS]
    fields = _fields(model)
    columns = ",".join(f'"{field.column}"' for field in fields.values())
    into, values_of = f"{model._meta.db_table} ({columns})", itemgetter(*fields)
    rows = _prepared_rows(fields.values(), [values_of(vars(each)) for each in objects])
    if database.vendor == "postgresql" and len(rows) > 1:
        _copy(into, rows)
    else:
        _run(f"INSERT INTO {into} VALUES ({','.join(['%s'] * len(fields))})", rows)
    for saved in objects:
        saved._state.adding, saved._state.db = False, DEFAULT_DB_ALIAS


def save(objects: Collection[Model], *names: str) -> None:
    """Write these columns of rows of one model, which the caller has locked."""
    if objects:
        model = type(next(iter(objects)))
        key = model._meta.pk.attname
        update(model, [({key: o.pk}, {n: getattr(o, n) for n in names}) for o in objects])


def update(model: type[Model], changes: list[tuple[Columns, Columns]]) -> int:
    """Each change is the values that a row must have, and its new ones. Returns how many fitted."""
    alike = defaultdict(list)
    for old, new in changes:
        alike[tuple(old), tuple(new)].append([*new.values(), *old.values()])
    fields, count = _fields(model), 0
    for (old_names, new_names), values in alike.items():
        where = " AND ".join(f'"{fields[name].column}" = %s' for name in old_names)
        setting = ",".join(f'"{fields[name].column}" = %s' for name in new_names)
        sql = f"UPDATE {model._meta.db_table} SET {setting} WHERE {where}"
        count += _run(sql, _prepared_rows([fields[n] for n in new_names + old_names], values))
    return count


def delete(model: type[Model], **wanted: Collection[Any]) -> None:
    """The rows in which each of these columns has a wanted value. It takes locks as `select` does.

    For a model that nothing refers to. No signal is sent.
    """
    if not all(wanted.values()):
        return
    database, fields, key = connections[DEFAULT_DB_ALIAS], _fields(model), model._meta.pk
    tests = " AND ".join(_among(fields[name], values) for name, values in wanted.items())
    lock = " ORDER BY 1 FOR UPDATE" if database.features.has_select_for_update else ""
    chosen = f"{_selecting(model, (key.attname,))} WHERE {tests}{lock}"
    sql = f'DELETE FROM {model._meta.db_table} WHERE "{key.column}" IN ({chosen})'
    _run(sql, [_parameters(model, wanted)])


def _among(field: Field, values: Collection[Any]) -> str:
    return f'"{field.column}" IN ({",".join(["%s"] * len(values))})'


def _run(sql: str, rows: list[list[Any]]) -> int:
    with connections[DEFAULT_DB_ALIAS].cursor() as cursor:
        if len(rows) == 1:
            cursor.execute(sql, rows[0])
        else:
            cursor.executemany(sql, rows)
        return cursor.rowcount


def _copy(into: str, rows: list[list[Any]]) -> None:
    """psycopg takes under half as long over this as over an INSERT for each row."""
    database = connections[DEFAULT_DB_ALIAS]
    with (
        database.cursor() as cursor,
        database.wrap_database_errors,
        cursor.copy(f"COPY {into} FROM STDIN") as copy,
    ):
        for row in rows:
            copy.write_row(row)


def _parameters(model: type[Model], wanted: Mapping[str, Collection[Any]]) -> list[Any]:
    database, fields = connections[DEFAULT_DB_ALIAS], _fields(model)
    return [_prepared(value, fields[name], database) for name in wanted for value in wanted[name]]


def _prepared_rows(fields: Collection[Field], rows: list[list[Any]]) -> list[list[Any]]:
    database = connections[DEFAULT_DB_ALIAS]
    return [
        [
            value if type(value) in _PLAIN else _prepared(value, field, database)
            for field, value in zip(fields, row, strict=True)
        ]
        for row in rows
    ]


def _prepared(value: Any, field: Field, database: Any) -> Any:
    """The field would do the same for the first three, by a longer way."""
    if type(value) is UUID:
        return value if database.features.has_native_uuid_field else value.hex
    if type(value) is datetime:
        return database.ops.adapt_datetimefield_value(value)
    if isinstance(value, TextChoices):
        return value.value
    return field.get_db_prep_save(value, database)


@cache
def _defaults(model: type[Model]) -> tuple[Columns, list[tuple[str, Callable[[], Any]]]]:
    fields = _fields(model).items()
    computed = {name: f.default for name, f in fields if f.has_default() and callable(f.default)}
    fixed = {name: field.get_default() for name, field in fields if name not in computed}
    return fixed, list(computed.items())


@cache
def _fields(model: type[Model]) -> dict[str, Field]:
    return {field.attname: field for field in model._meta.concrete_fields}


@cache
def _names(model: type[Model], without: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(name for name in _fields(model) if name not in without)


@cache
def _selecting(model: type[Model], names: tuple[str, ...]) -> str:
    fields = [_fields(model)[name] for name in names]
    assert fields[0].primary_key  # Locks are ordered by the first column.
    columns = ",".join(f'"{field.column}"' for field in fields)
    return f"SELECT {columns} FROM {model._meta.db_table}"


@cache
def _converters(model: type[Model], names: tuple[str, ...]) -> list[tuple[str, Any, Any]]:
    database, table = connections[DEFAULT_DB_ALIAS], model._meta.db_table
    columns = {name: _fields(model)[name].get_col(table) for name in names}
    return [
        (name, convert, column)
        for name, column in columns.items()
        for convert in database.ops.get_db_converters(column) + column.get_db_converters(database)
    ]
