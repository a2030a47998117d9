"""Routes for events, items and users."""

from typing import Annotated

from fastapi import Path, Query, Request

from penchant.api.callers import check_events
from penchant.api.wiring import Db, Running, strict_router
from penchant.records.data import (
    EventBatch,
    EventPage,
    EventPaging,
    EventReceipt,
    Item,
    ItemBatch,
    ItemFields,
    ItemPage,
    Paging,
    Receipt,
    StoredItem,
    StoredUser,
    User,
    UserBatch,
    UserFields,
    UserPage,
)
from penchant.scalars import Id
from penchant.store import erasures, events, items, users

router = strict_router("Data")
ItemId = Annotated[Id, Path(openapi_examples={"item": {"value": "kettle"}})]
UserId = Annotated[Id, Path(openapi_examples={"user": {"value": "u1"}})]


@router.post("/events")
async def record_events(http: Request, batch: EventBatch, service: Running) -> EventReceipt:
    """Store feedback, whole or not at all. An event creates the user and the item that it names."""
    return await service.record(batch.events, check_events(http.scope, batch.events))


@router.get("/events")
def list_events(paging: Annotated[EventPaging, Query()], db: Db) -> EventPage:
    """One user's events come in order of time, and other listings in order of arrival."""
    with db.read() as connection:
        return events.page(connection, paging)


@router.post("/items")
def put_items(batch: ItemBatch, db: Db) -> Receipt:
    """Create or replace items. `hidden` and `published_at` are kept unless they are given."""
    items.put(db, batch.items)
    return Receipt(stored=len(batch.items))


@router.patch("/items")
def patch_items(batch: ItemBatch, db: Db) -> Receipt:
    """Change the given fields of several items. If one is unknown, none is changed."""
    items.patch(db, batch.items)
    return Receipt(stored=len(batch.items))


@router.get("/items")
def list_items(paging: Annotated[Paging, Query()], db: Db) -> ItemPage:
    with db.read() as connection:
        return items.page(connection, paging)


@router.get("/items/{id:path}")
def get_item(id: ItemId, db: Db) -> StoredItem:
    return items.get(db, id)


@router.patch("/items/{id:path}")
def patch_item(id: ItemId, fields: ItemFields, db: Db) -> StoredItem:
    """Change the given fields, and attributes key by key. A null removes a value."""
    (row,) = items.patch(db, [Item(id=id, **fields.model_dump(exclude_unset=True))])
    return row.stored()


@router.delete("/items/{id:path}", status_code=204)
def delete_item(id: ItemId, db: Db) -> None:
    """The item stays out of every answer, even if an event names it, until it is posted again."""
    items.remove(db, id)


@router.post("/users")
def put_users(batch: UserBatch, db: Db) -> Receipt:
    """Create users, or replace their attributes."""
    users.put(db, batch.users)
    return Receipt(stored=len(batch.users))


@router.get("/users")
def list_users(paging: Annotated[Paging, Query()], db: Db) -> UserPage:
    with db.read() as connection:
        return users.page(connection, paging)


@router.get("/users/{id:path}")
def get_user(id: UserId, db: Db) -> StoredUser:
    return users.get(db, id)


@router.patch("/users/{id:path}")
def patch_user(id: UserId, fields: UserFields, db: Db) -> StoredUser:
    """Change attributes key by key. A null removes one."""
    return users.patch(db, User(id=id, **fields.model_dump(exclude_unset=True)))


@router.delete("/users/{id:path}", status_code=204)
def erase_user(id: UserId, service: Running) -> None:
    """Erase the user's events, attributes, aliases and cached state, and end their tokens."""
    for name in erasures.erase(service.deployment.db, id):
        service.deployment.cache.forget_user(name)
