import os
import shutil
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import select

from penchant.store import jobs, tables
from penchant.training import upkeep
from tests.support import hobbies
from tests.support.backups import Backup
from tests.support.client import Site
from tests.support.servers import eventually

WAITING = """
    SELECT 1 FROM pg_locks JOIN pg_database d ON d.oid = database
    WHERE NOT granted AND datname = current_database()
"""


def test_the_manuals_commands_restore_a_running_service_with_redis_left_warm(
    storage, redis_url, tmp_path, program
):
    program("pg_dump" if "database_url" in storage else "sqlite3")
    with Site(**storage | {"redis_url": redis_url}) as site:
        hobbies.populate(api := site.replica())
        first, request = site.train("als").version, {"user": "u", "model": "als", "at": hobbies.SOON}
        api.click("u", "baking:1")
        before = api.answer(**request)["items"]
        backup = Backup(site, tmp_path)
        api.click("u", *(f"sailing:{n}" for n in range(5)))
        api.click("later", "sailing:1")
        site.train("als", factors=4)
        assert hobbies.hobbies_in(api.ids(**request) + api.ids(user="later", model="als")) == {"sailing"}
        backup.restore()
        api.click("takes the same key", "baking:2")
        assert api.answer(**request).items() >= {"version": first, "items": before}.items()
        assert api.sources(user="later", model="als") == {"trending"}
        assert hobbies.hobbies_in(api.ids(user="takes the same key", model="als")) == {"baking"}
        shutil.rmtree(site.settings.data_dir / "models")
        upkeep.repair(site.deployment)
        assert site.run(jobs.claim(site.db)).version == api.answer(**request)["version"] != first


@pytest.mark.parametrize("storage", ["postgres"], indirect=True)
def test_a_restore_outlasts_a_deadlock_with_a_reader(site, api, tmp_path):
    backup = Backup(site, tmp_path)
    api.click("u", "later")
    with ThreadPoolExecutor() as pool:
        with site.db.snapshot() as reader:
            reader.execute(tables.items.select())
            restoring = pool.submit(backup.restore)
            eventually(lambda: reader.exec_driver_sql(WAITING).first())
            time.sleep(0.3)  # whoever has waited longer is the one to give way
            for table in tables.metadata.sorted_tables:
                reader.execute(table.select())
        restoring.result()
    assert api.http.get("/v1/users/u").status_code == 404


@pytest.mark.parametrize("storage", ["postgres"], indirect=True)
def test_a_backup_that_is_cut_short_changes_nothing(site, api, tmp_path):
    hobbies.populate(api)
    backup = Backup(site, tmp_path)
    api.click("u", "later")
    os.truncate(dump := tmp_path / "penchant.dump", dump.stat().st_size - 2_000)
    with pytest.raises(subprocess.CalledProcessError):
        backup.restore()
    assert api.http.get("/v1/users/u").is_success


@pytest.mark.parametrize("storage", ["postgres"], indirect=True)
def test_a_snapshot_that_waits_for_a_restore_sees_what_was_restored(site, tmp_path):
    def items():
        with site.db.snapshot() as reader:
            return reader.execute(select(tables.items.c.id)).scalars().all()

    def waiting(count):
        with site.db.read() as watcher:
            return len(watcher.exec_driver_sql(WAITING).all()) >= count

    with Site(**site.values) as other:  # whose replica must not be among those that wait
        other.replica().click("u", "kettle")
    backup = Backup(site, tmp_path)
    with ThreadPoolExecutor() as pool:
        with site.db.write() as holder:
            holder.execute(tables.versions.select())
            restoring = pool.submit(backup.restore)
            eventually(lambda: waiting(1))
            read = pool.submit(items)
            eventually(lambda: waiting(2))
        restoring.result()
        assert read.result() == ["kettle"]
