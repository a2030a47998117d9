"""The pretrained sentence encoder that gives items' titles their meaning."""

import threading
import unicodedata
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from weakref import WeakSet

import numpy as np
import safetensors.numpy
from cachetools import LRUCache
from xxhash import xxh3_64_hexdigest, xxh3_64_intdigest

from penchant.errors import Invalid, shown
from penchant_models.bundle import EncoderMark
from penchant_models.data import Array, Item, Snapshot

_BATCH = 32
_MOST_CHARACTERS = 500
_REMEMBERED = 2_048  # texts, so that several live versions encode a new item once between them
_SAMPLE_TEXT, _SAMPLE_LENGTH, _SAME = "A steel kettle for the kitchen", 16, 2e-3


class Encoder:
    """Any thread may use it. Vectors have length one, in half precision."""

    def __init__(self, name: str, device: str) -> None:
        try:
            from sentence_transformers import SentenceTransformer
            from transformers.utils.logging import disable_progress_bar
        except ImportError as error:
            raise Invalid(
                f'The text encoder {shown(name, 200)} needs Penchant\'s "text" extra. Install it.'
            ) from error
        disable_progress_bar()
        try:
            self._model = SentenceTransformer(name, device=device)
        except (OSError, ValueError) as error:
            raise Invalid(
                f"The text encoder {shown(name, 200)} would not load. Check PENCHANT_TEXT_ENCODER, which "
                f"names a folder or a model on Hugging Face. ({shown(str(error), 200)})"
            ) from error
        self._lock, self._recent = threading.Lock(), LRUCache[str, Array](_REMEMBERED)
        self.mark = EncoderMark(name=name, sample=self._encode([_SAMPLE_TEXT])[0][:_SAMPLE_LENGTH].tolist())

    def is_like(self, sample: Sequence[float] | Array) -> bool:
        return len(sample) == len(self.mark.sample) and np.allclose(sample, self.mark.sample, atol=_SAME)

    def read(self, items: Sequence[Item], report: Callable[[float], None] = lambda done: None) -> list[Item]:
        """The items with a meaning, if they have a title or a text."""
        texts = list(dict.fromkeys(_text(item) for item in items if item.meaning is None))
        texts = sorted(filter(None, texts), key=len)  # so that a batch needs little padding
        found: dict[str, Array] = {}
        for start in range(0, len(texts), _BATCH):
            report(start / len(texts))
            found.update(zip(batch := texts[start : start + _BATCH], self._encode(batch), strict=True))
        return [item._replace(meaning=found.get(_text(item), item.meaning)) for item in items]

    def read_all(self, data: Snapshot, folder: Path, report: Callable[[float], None]) -> Snapshot:
        """Keeps the vectors in a file, so that the next training encodes only new titles."""
        path = folder / f"titles-{xxh3_64_hexdigest(self.mark.name.encode())}.safetensors"
        hashes = [xxh3_64_intdigest(_text(item).encode()) for item in data.items]
        kept: dict[int, Array] = {}
        with suppress(OSError, safetensors.SafetensorError):
            if self.is_like((stored := safetensors.numpy.load_file(path))["sample"]):
                kept = dict(zip(stored["hashes"].tolist(), stored["vectors"], strict=True))
        known = [
            item._replace(meaning=kept.get(hash_)) for item, hash_ in zip(data.items, hashes, strict=True)
        ]
        items = self.read(known, report)
        now = {
            hash_: item.meaning for item, hash_ in zip(items, hashes, strict=True) if item.meaning is not None
        }
        if now.keys() != kept.keys():
            arrays = {"hashes": np.array(list(now), np.uint64), "vectors": np.array(list(now.values()))}
            safetensors.numpy.save_file(arrays | {"sample": np.array(self.mark.sample)}, path)
        return replace(data, items=items)

    def _encode(self, texts: Sequence[str]) -> list[Array]:
        with self._lock:
            found = {text: self._recent[text] for text in texts if text in self._recent}
            if new := [text for text in texts if text not in found]:
                vectors = self._model.encode(new, normalize_embeddings=True, show_progress_bar=False)
                found.update(zip(new, np.asarray(vectors, np.float16), strict=True))
                self._recent.update(found)
        return [found[text] for text in texts]


_in_use = WeakSet[Encoder]()


def for_version(mark: EncoderMark, setting: str | None) -> Encoder:
    """The encoder that a version was trained with, on one thread, as a server has other work.

    This process's own setting is tried first, since a folder may lie elsewhere on this machine.
    """
    import torch

    torch.set_num_threads(1)
    for encoder in list(_in_use):
        if encoder.is_like(mark.sample):
            return encoder
    for name in dict.fromkeys(filter(None, (setting, mark.name))):
        if (encoder := Encoder(name, "cpu")).is_like(mark.sample):
            _in_use.add(encoder)
            return encoder
    raise Invalid(f"The text encoder {shown(mark.name, 200)} has changed since training. Train again.")


def _text(item: Item) -> str:
    return unicodedata.normalize("NFC", (item.title or item.text or "")[:_MOST_CHARACTERS]).strip()
