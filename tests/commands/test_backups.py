import re
import shutil
import subprocess

from penchant.store import jobs
from penchant.training import upkeep
from tests.support import hobbies
from tests.support.client import Site
from tests.support.servers import environment
from tools.reference import DOCS


def test_the_manuals_commands_restore_a_running_service_with_redis_left_warm(
    storage, redis_url, tmp_path, program
):
    tool = "pg_dump" if "database_url" in storage else "sqlite3"
    program(tool)
    back_up, restore = re.search(
        rf"```sh\n({tool} .*)\n(.*)", (DOCS / "operations.md").read_text("utf-8")
    ).groups()
    with Site(**storage | {"redis_url": redis_url}) as site:

        def run(command):
            subprocess.run(command, shell=True, check=True, cwd=tmp_path, env=environment(site.values))

        hobbies.populate(api := site.replica())
        first, request = site.train("als").version, {"user": "u", "model": "als", "at": hobbies.SOON}
        api.click("u", "baking:1")
        before = api.answer(**request)["items"]
        run(back_up)
        api.click("u", *(f"sailing:{n}" for n in range(5)))
        api.click("later", "sailing:1")
        site.train("als", factors=4)
        assert hobbies.hobbies_in(api.ids(**request) + api.ids(user="later", model="als")) == {"sailing"}
        run(restore)
        api.click("takes the same key", "baking:2")
        assert api.answer(**request).items() >= {"version": first, "items": before}.items()
        assert api.sources(user="later", model="als") == {"trending"}
        assert hobbies.hobbies_in(api.ids(user="takes the same key", model="als")) == {"baking"}
        shutil.rmtree(site.settings.data_dir / "models")
        upkeep.repair(site.deployment)
        assert site.run(jobs.claim(site.db)).version == api.answer(**request)["version"] != first
