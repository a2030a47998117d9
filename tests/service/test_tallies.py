import random
import time
from collections import Counter
from contextlib import closing

from alembic import command

from penchant.settings import Settings
from penchant.store import tallies
from penchant.store.counts import counts
from penchant.store.database import Database
from penchant.store.schema import alembic_config
from penchant.store.tallies import BLOCK, DAY, HOUR
from tests.support.client import Site


def tallied(db, span, start=-DAY):
    found = Counter()
    for *key, amount in tallies.since(db, span, start):
        found[*key] += amount
    return found


def test_tallies_equal_a_count_of_the_log_across_blocks_merges_and_erasures(site, api):
    dice, now, sent = random.Random(0), int(time.time()), []
    for size in (BLOCK - 1, 2, BLOCK + 40):
        fields = {"user": "abc", "type": ["click", "share"], "recommendation_id": [None, "list"]}
        fields["time"] = [-5, 0, now - 9 * DAY, now - HOUR, now]
        batch = [{name: dice.choice(options) for name, options in fields.items()} for _ in range(size)]
        api.post("events", *(event | {"item": "i"} for event in batch))
        sent += batch
    api.call("POST", "/v1/merges", {"from": "a", "into": "b"})
    api.call("DELETE", "/v1/users/b")
    left = [
        (e["time"], "listed" if e["recommendation_id"] else "event", e["type"])
        for e in sent
        if e["user"] == "c"
    ]
    for span, start in ((DAY, -DAY), (HOUR, now - DAY)):
        assert tallied(site.db, span, start) == Counter(
            (t // span * span, *rest) for t, *rest in left if t >= start
        )
    assert counts(site.db) == {"events": len(left), "items": 1, "users": 1}


def test_a_database_of_the_first_schema_keeps_its_keys_and_events(storage):
    now, size, key = int(time.time()), BLOCK + 3, "admin-key-of-the-first-schema"
    with closing(Database(Settings(**storage))) as db, db.write() as connection:
        command.upgrade(alembic_config(connection), "0001")
        for statement in (
            f"identity VALUES ('deployment', 'd'), ('admin', '{key}'), ('api', 'other')",
            f"revisions VALUES (1, 1, {size}, 1, 1, 1, 0)",
            "users VALUES (0, 'u', 1, NULL)",
            "items (key, id, revision, first_seen, deleted, hidden) VALUES (0, 'i', 1, 0, FALSE, FALSE)",
            "events (seq, stamp, user_key, item_key, time, type) VALUES "
            + ", ".join(f"({seq + 1}, 1, 0, 0, {now * 10**6}, 'click')" for seq in range(size)),
        ):
            connection.exec_driver_sql(f"INSERT INTO penchant_{statement}")
    with Site(**storage, admin_key=None) as site:
        api = site.replica().using(key)
        assert (api.ids(), api.browser("u").ids()) == (["i"], [])
        for span in (DAY, HOUR):
            assert tallied(site.db, span) == {(now // span * span, "event", "click"): size}
