"""Runs the manual's own commands."""

import re
import subprocess

from tests.support.servers import environment
from tools.reference import DOCS


class Backup:
    """Taken when made."""

    def __init__(self, site, folder):
        tool = "pg_dump" if site.db.is_postgres else "sqlite3"
        manual = (DOCS / "operations.md").read_text("utf-8")
        take, self._restore = re.search(rf"```sh\n({tool} .*)\n\n([^`]*)```", manual).groups()
        self._options = {"shell": True, "check": True, "cwd": folder, "env": environment(site.values)}
        subprocess.run(take, **self._options)

    def restore(self):
        subprocess.run(self._restore, **self._options)
