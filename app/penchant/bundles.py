"""Where trained versions are kept: the model store, a copy in Redis, and a local file to map."""

import os
import shutil
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import filelock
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
_S3_OPTIONS = {
    "config_kwargs": {
        "connect_timeout": 3,
        "read_timeout": 10,
        "retries": {"mode": "standard", "total_max_attempts": 3},
    },
    "max_concurrency": 1,  # or a download holds ten parts of 50 MB in memory
    "use_listings_cache": False,
    "skip_instance_cache": True,
}


class Lost(Unavailable):
    """The model store answers, but has no whole copy of a bundle."""


class StoreDown(Unavailable):
    """The model store is silent or refuses, which says nothing about what it holds."""


class Bundles:
    def __init__(self, settings: Settings, cache: Cache, deployment: str) -> None:
        self._settings, self._cache = settings, cache
        self._is_s3 = settings.store.startswith(("s3://", "s3a://"))
        try:
            self._store, root = fsspec.url_to_fs(settings.store, **(_S3_OPTIONS if self._is_s3 else {}))
        except (ValueError, ImportError) as error:
            lacks_extra = self._is_s3 and isinstance(error, ImportError)
            reason = 'Install Penchant\'s "s3" extra.' if lacks_extra else error
            raise Invalid(f"PENCHANT_MODEL_STORE cannot be used: {reason}") from error
        if self._is_s3:
            self._store.retries = 1  # or s3fs multiplies botocore's tries, and silence takes minutes
        self._root = f"{root.rstrip('/')}/{deployment}"
        self._copies = settings.data_dir / "copies" / deployment

    def save(self, version: str, manifest: Manifest, arrays: Arrays) -> tuple[str, int]:
        """Writes the bundle whole, and gives its checksum and size."""
        with self._locked_copy(version) as copy:
            path = copy.with_suffix(".part")
            try:
                bundle_format.write(path, manifest, arrays)
                self._upload(version, path)
                self._share(version, path)
                return _checksum(path), path.stat().st_size
            finally:
                path.unlink(missing_ok=True)

    def load(self, bundle: Bundle) -> tuple[Manifest, Arrays]:
        """From this machine's copy, else from Redis, else from the model store.

        A process dies if a file that it has mapped is cut short, as restoring a backup does to the store's
        files. So one of those is mapped only if there is no room for a copy.
        """
        try:
            return self._load_copy(bundle)
        except OSError, StoreDown:
            stored = Path(self._stored(bundle.version))
            if not (isinstance(self._store, LocalFileSystem) and _is_whole(stored, bundle)):
                raise
            return bundle_format.read(stored)

    def is_near(self, bundle: Bundle) -> bool:
        """Whether it is likely to load without a remote model store, which may be slow."""
        return (
            isinstance(self._store, LocalFileSystem)
            or self._copy(bundle.version).exists()
            or self._cache.get(_chunk_keys(bundle.version, 1))[0] is not None
        )

    def is_stored(self, bundle: Bundle) -> bool:
        """Whether the model store has a file of its size, whatever copies there are."""
        self._store.invalidate_cache()
        with self._asking(may_lack=True):
            return bool(self._store.size(self._stored(bundle.version)) == bundle.size)
        return False

    def delete(self, version: str, size: int) -> None:
        self._cache.drop(_chunk_keys(version, max(1, min(size, _MOST_CACHED_BYTES))))
        self._drop_copy(version, 0)
        with self._asking(may_lack=True):
            self._store.rm_file(self._stored(version))

    def drop_copies(self, *, keep: Collection[str]) -> None:
        """Also what a process that died while fetching or saving left behind."""
        for version in {path.stem for path in self._copies.glob("*")}.difference(keep):
            self._drop_copy(version, _COPY_GRACE_SECONDS)

    def _drop_copy(self, version: str, grace: float) -> None:
        lock = self._copy(version).with_suffix(".lock")
        with suppress(OSError):
            files = set(self._copies.glob(f"{version}*")) - {lock}
            if all(time.time() - path.stat().st_mtime >= grace for path in files):
                with filelock.FileLock(lock, blocking=False):
                    for path in (*files, lock):
                        path.unlink(missing_ok=True)

    @contextmanager
    def _locked_copy(self, version: str) -> Iterator[Path]:
        self._settings.folder()
        self._copies.mkdir(parents=True, exist_ok=True)
        with filelock.FileLock((copy := self._copy(version)).with_suffix(".lock")):
            yield copy

    def _load_copy(self, bundle: Bundle) -> tuple[Manifest, Arrays]:
        # One process fetches and the others wait, so that they all map one file and share its memory.
        with self._locked_copy(bundle.version) as copy:
            if not (_is_whole(copy, bundle) or _fetch(bundle, copy, self._from_cache)):
                if not _fetch(bundle, copy, self._from_store):
                    raise Lost(
                        f"The bundle of version {bundle.version} is missing from the model store, or "
                        f"damaged. Run `penchant train {bundle.model}`."
                    )
                self._share(bundle.version, copy)
            return bundle_format.read(copy)

    def _upload(self, version: str, path: Path) -> None:
        stored = self._stored(version)
        with self._asking():
            if not self._is_s3:  # where it would try to make the bucket
                self._store.makedirs(self._root, exist_ok=True)
            if isinstance(self._store, LocalFileSystem):
                return _copy_durably(path, Path(stored))
            with path.open("rb") as source, self._store.open(stored, "wb") as target:
                return shutil.copyfileobj(source, target)

    @contextmanager
    def _asking(self, *, may_lack: bool = False) -> Iterator[None]:
        """If `may_lack`, a missing file just ends the block. A missing bucket is a fault of the set-up."""
        try:
            try:
                yield
            except FileNotFoundError:
                if not may_lack:
                    raise
                if self._is_s3:
                    bucket, _, folder = self._root.partition("/")
                    self._store.call_s3("list_objects_v2", Bucket=bucket, Prefix=f"{folder}/", MaxKeys=1)
        except Exception as error:  # each kind of store has errors of its own
            raise StoreDown(
                f"The model store cannot be used ({str(error) or repr(error)}). Check it, then try again."
            ) from error

    def _copy(self, version: str) -> Path:
        return self._copies / f"{version}.safetensors"

    def _stored(self, version: str) -> str:
        return f"{self._root}/{version}.safetensors"

    def _share(self, version: str, path: Path) -> None:
        size = path.stat().st_size
        if size <= _MOST_CACHED_BYTES and self._cache.redis_answers():
            with path.open("rb") as file:
                for key in _chunk_keys(version, size):
                    self._cache.put({key: file.read(_CHUNK_BYTES)})

    def _from_cache(self, bundle: Bundle, path: Path) -> None:
        with path.open("wb") as file:
            for key in _chunk_keys(bundle.version, bundle.size):
                if (chunk := self._cache.get([key])[0]) is None:
                    return
                file.write(chunk)

    def _from_store(self, bundle: Bundle, path: Path) -> None:
        with self._asking(may_lack=True):
            self._store.get_file(self._stored(bundle.version), str(path))


def _copy_durably(source: Path, target: Path) -> None:
    try:
        with shutil.copyfile(source, target).open("rb+") as file:
            os.fsync(file.fileno())
    except OSError:
        target.unlink(missing_ok=True)  # or it would keep a full disk full
        raise


def _fetch(bundle: Bundle, copy: Path, source: Callable[[Bundle, Path], None]) -> bool:
    part = copy.with_suffix(".part")
    try:
        source(bundle, part)
        if whole := _is_whole(part, bundle):
            part.replace(copy)
        return whole
    finally:
        part.unlink(missing_ok=True)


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
