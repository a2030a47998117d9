"""Finds users and items by what a person remembers of them."""

from sqlalchemy import Column, ColumnElement, Connection, or_, select

from penchant.store.items import ItemRow
from penchant.store.tables import items, users

_MOST_FOUND = 20


def users_like(connection: Connection, text: str) -> list[str]:
    """Ids that start with the text, aliases among them."""
    query = select(users.c.id).where(_starts(users.c.id, text)).order_by(users.c.id)
    return list(connection.scalars(query.limit(_MOST_FOUND)))


def items_like(connection: Connection, text: str) -> list[ItemRow]:
    """Those whose id starts with the text, then those whose title has each of its words."""
    some = select(items).where(~items.c.deleted).limit(_MOST_FOUND)
    by_id = some.where(_starts(items.c.id, text)).order_by(items.c.id)
    by_title = some.where(*map(_in_title, text.split()))
    found = {row.id: ItemRow(*row) for query in (by_id, by_title) for row in connection.execute(query)}
    return list(found.values())[:_MOST_FOUND]


def _in_title(word: str) -> ColumnElement[bool]:
    """SQLite ignores the case of ASCII letters alone."""
    forms = {word} if word.isascii() else {word, word.lower(), word.capitalize(), word.upper()}
    return or_(*(items.c.title.icontains(form, autoescape=True) for form in forms))


def _starts(column: Column[str], text: str) -> ColumnElement[bool]:
    return (column >= text) & (column <= text + "\U0010ffff")
