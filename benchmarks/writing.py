"""Events a second through HTTP and `penchant import`, beside COPY and an empty route. Needs wrk.

python -m benchmarks.writing [SIZE]
"""

import io
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection
from urllib.parse import urlsplit

import polars as pl
import psycopg

from benchmarks import generated
from benchmarks.rig import Rig, clicks, plain_service, race
from tests.support.client import ADMIN_KEY, bearer

BATCH, POSTED = 1_000, 500_000


def copy_rate(events):
    """Of rows that have their keys already, into an empty event table with its indexes, in one commit."""
    rows = events.select(pl.int_range(pl.len()).alias("seq"), pl.lit(1).alias("stamp"), "user", "item")
    rows.with_columns(time=events["time"] * 10**6, type=pl.lit("click")).write_csv(file := io.BytesIO())
    with Rig.empty() as rig:
        rig.run("status")
        with psycopg.connect(rig.settings["database_url"], autocommit=True) as connection:
            began, columns = time.perf_counter(), "seq, stamp, user_key, item_key, time, type"
            with connection.cursor().copy(f"COPY penchant_events ({columns}) FROM STDIN CSV HEADER") as copy:
                copy.write(file.getbuffer())
            return len(events) / (time.perf_counter() - began)


def post_rate(url, events, clients):
    """Each client waits for one answer before it sends the next batch."""
    parts = events.with_columns(pl.col("user", "item").cast(pl.String)).iter_slices(BATCH)
    bodies = [f'{{"events": {part.write_json()}}}' for part in parts]

    def post(first):
        connection = HTTPConnection(urlsplit(url).netloc)
        for body in bodies[first::clients]:
            connection.request("POST", "/v1/events", body, bearer(ADMIN_KEY))
            assert b'"duplicates":0' in connection.getresponse().read()

    began = time.perf_counter()
    with ThreadPoolExecutor(clients) as pool:
        list(pool.map(post, range(clients)))
    return len(events) / (time.perf_counter() - began)


def main(size):
    events = generated.events(size)
    print(f"COPY: {(copied := copy_rate(events)):,.0f} a second")
    with Rig.empty() as rig:
        rate = len(events) / (cost := rig.fill(size, events)).seconds
        print(f"Import: {cost}, {rate:,.0f} a second, {rate / copied:.2f} of COPY")
    with Rig.empty() as rig, rig.serving() as (url, _), plain_service(1, 1) as plain:
        for clients, part in ((4, events[:POSTED]), (1, events[POSTED : 2 * POSTED])):
            rate = post_rate(url, part, clients)
            print(f"Batches from {clients}: {rate:,.0f} a second, {rate / copied:.2f} of COPY")
        nothing = 'wrk.format("GET", "/nothing")'
        empty, single = race({"empty": (plain, nothing), "single": (url, clicks(*size[:2]))}).values()
        print(
            f"Single events: {single}, {single.per_second / empty.per_second:.2f} of an empty route's {empty}"
        )


if __name__ == "__main__":
    main(generated.SIZES[(sys.argv[1:] or ["medium"])[0]])
