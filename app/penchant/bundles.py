"""Where trained versions are kept: the model store, a copy in Redis, and a local file to map."""

import os
import shutil
import tempfile
import time
from collections.abc import Callable, Collection
from contextlib import suppress
from pathlib import Path

import fsspec
import xxhash
from fsspec.implementations.local import LocalFileSystem

from penchant.cache import Cache
from penchant.errors import Invalid, Unavailable
from penchant.settings import Settings
from penchant.store.versions import Bundle
from penchant_models import bundle as bundle_format
from penchant_models.bundle import Manifest
from penchant_models.data import Arrays

_CHUNK_BYTES = 2**20
_MOST_CACHED_BYTES = 128 * 2**20  # a larger bundle would push the users out of Redis
_COPY_GRACE_SECONDS = 600


class Lost(Unavailable):
    """The model store answers, but has no whole copy of a bundle."""


class Bundles:
    def __init__(self, settings: Settings, cache: Cache, deployment: str) -> None:
        self._settings, self._cache = settings, cache
        try:
            self._store, root = fsspec.url_to_fs(settings.model_store or str(settings.data_dir / "models"))
        except (ValueError, ImportError) as error:
            raise Invalid(f"PENCHANT_MODEL_STORE cannot be used: {error}") from error
        self._root = f"{root}/{deployment}"
        self._copies = settings.data_dir / "copies" / deployment

    def save(self, version: str, manifest: Manifest, arrays: Arrays) -> tuple[str, int]:
        """Writes the bundle whole, and gives its checksum and size."""
        with tempfile.TemporaryDirectory(prefix="penchant-") as folder:
            path = Path(folder, "bundle")
            bundle_format.write(path, manifest, arrays)
            checksum, size = _checksum(path), path.stat().st_size
            self._settings.folder()
            self._store.makedirs(self._root, exist_ok=True)
            with path.open("rb") as source, self._store.open(self._stored(version), "wb") as target:
                shutil.copyfileobj(source, target)
                if isinstance(self._store, LocalFileSystem):
                    target.flush()
                    os.fsync(target.fileno())
            self._share(version, path)
        return checksum, size

    def load(self, bundle: Bundle) -> tuple[Manifest, Arrays]:
        """From a file on this machine, else from Redis, else from the model store."""
        copy = self._copies / f"{bundle.version}.safetensors"
        nearby = [Path(self._stored(bundle.version))] if isinstance(self._store, LocalFileSystem) else []
        path = next((path for path in (*nearby, copy) if _is_whole(path, bundle)), None)
        if path is None and not self._fetch(bundle, copy, self._from_cache):
            if not self._fetch(bundle, copy, self._from_store):
                raise Lost(
                    f"The bundle of version {bundle.version} is missing from the model store, or damaged. "
                    f"Run `penchant train {bundle.model}`."
                )
            self._share(bundle.version, copy)
        return bundle_format.read(path or copy)

    def is_stored(self, bundle: Bundle) -> bool:
        """Whether the model store has a file of its size, whatever copies there are."""
        self._store.invalidate_cache()
        with suppress(FileNotFoundError):
            return bool(self._store.size(self._stored(bundle.version)) == bundle.size)
        return False

    def delete(self, version: str, size: int) -> None:
        self._cache.drop(_chunk_keys(version, max(1, min(size, _MOST_CACHED_BYTES))))
        with suppress(FileNotFoundError):
            self._store.rm_file(self._stored(version))

    def drop_copies(self, *, keep: Collection[str]) -> None:
        for path in self._copies.glob("*.safetensors"):
            with suppress(OSError):
                if path.stem not in keep and time.time() - path.stat().st_mtime > _COPY_GRACE_SECONDS:
                    path.unlink()

    def _stored(self, version: str) -> str:
        return f"{self._root}/{version}.safetensors"

    def _share(self, version: str, path: Path) -> None:
        size = path.stat().st_size
        if size <= _MOST_CACHED_BYTES and self._cache.redis_answers():
            with path.open("rb") as file:
                for key in _chunk_keys(version, size):
                    self._cache.put({key: file.read(_CHUNK_BYTES)})

    def _fetch(self, bundle: Bundle, copy: Path, source: Callable[[Bundle, Path], None]) -> bool:
        self._settings.folder()
        self._copies.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=self._copies) as folder:
            part = Path(folder, "part")
            source(bundle, part)
            if whole := _is_whole(part, bundle):
                part.replace(copy)
        return whole

    def _from_cache(self, bundle: Bundle, path: Path) -> None:
        with path.open("wb") as file:
            for key in _chunk_keys(bundle.version, bundle.size):
                if (chunk := self._cache.get([key])[0]) is None:
                    return
                file.write(chunk)

    def _from_store(self, bundle: Bundle, path: Path) -> None:
        with suppress(FileNotFoundError):
            self._store.get_file(self._stored(bundle.version), str(path))


def _chunk_keys(version: str, size: int) -> list[str]:
    return [f"bundle:{version}:{start}" for start in range(0, size, _CHUNK_BYTES)]


def _checksum(path: Path) -> str:
    digest = xxhash.xxh3_128()
    with path.open("rb") as file:
        while chunk := file.read(_CHUNK_BYTES):
            digest.update(chunk)
    return digest.hexdigest()


def _is_whole(path: Path, bundle: Bundle) -> bool:
    return path.is_file() and path.stat().st_size == bundle.size and _checksum(path) == bundle.checksum
