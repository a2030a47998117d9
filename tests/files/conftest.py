import pytest

from penchant.files import exporter, importer
from penchant.files.options import Options


@pytest.fixture
def read(tmp_path):
    """Checks a file, given as a path or as its content."""

    def read(content, kind="events", name="data.csv", **options):
        path = content
        if isinstance(content, str | bytes):
            (path := tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return importer.check_file(path, kind, Options(**options), lambda *_: None)

    return read


@pytest.fixture
def load(read, site):
    """Imports a file, and gives the report and everything of its kind that is then stored."""

    def load(content, kind="events", **options):
        checked = read(content, kind, **options)
        checked.store(site.db, lambda *_: None)
        return checked.report, list(exporter.records(site.db, kind))

    return load
