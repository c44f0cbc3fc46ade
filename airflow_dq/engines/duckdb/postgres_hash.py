"""PostgreSQL's `hashtextextended`, which is Bob Jenkins's lookup3, for an Arrow column of texts at a time."""

from collections.abc import Iterable
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

Words = NDArray[np.uint32]

_BLOCK = 12
_START = 0x9E3779B9 + 3923095
# By the number of bytes that are left after the whole blocks: which bits of the next three words are the text's.
_MASKS = (255 * np.tri(_BLOCK, _BLOCK, -1, np.uint8)).view("<u4").T.copy()
# As arrays, which numpy need not convert at each use.
_BITS = [np.array(bits, np.uint32) for bits in range(32)]


def hash_texts(texts: Any, seeds: Any) -> Any:
    """The function for DuckDB. Neither column has NULL, and every row has the same seed."""
    import pyarrow as pa

    hashes = _hashes(texts.combine_chunks(), seeds[0].as_py())
    return pa.Array.from_buffers(pa.int64(), len(texts), [None, pa.py_buffer(hashes)])


def sum_hashes(batches: Iterable[Any], buckets: int, seed: int) -> list[tuple[int, int, int]]:
    """Each bucket with its number of rows and the sum of their hashes, modulo 2 ** 64.

    A row has its bucket, as a BIGINT from -1 to below `buckets`, and its text.
    """
    counts, sums = np.zeros(buckets + 1, np.int64), np.zeros(buckets + 1, np.uint64)
    for numbers, texts in (batch.columns for batch in batches if len(batch)):
        places = np.frombuffer(numbers.buffers()[1], np.int64, len(numbers), 8 * numbers.offset) + 1
        counts += np.bincount(places, minlength=len(counts))
        np.add.at(sums, places, _hashes(texts, seed))
    used = counts.nonzero()[0]
    return list(zip((used - 1).tolist(), counts[used].tolist(), sums[used].tolist(), strict=True))


def _hashes(texts: Any, seed: int) -> NDArray[np.uint64]:
    _, offsets, data = texts.buffers()
    width = {"string": np.int32, "large_string": np.int64}[str(texts.type)]
    edges = np.frombuffer(offsets, width, texts.offset + len(texts) + 1)[texts.offset :]
    lengths = np.diff(edges).astype(np.uint32)
    blocks = lengths // np.uint32(_BLOCK)
    # With the shortest first, the texts that have another block are always the last rows.
    order = np.argsort(blocks.astype(np.min_scalar_type(blocks.max())), kind="stable")
    lengths, blocks = lengths.take(order), blocks.take(order)
    words = _blocks(data.to_pybytes() if data else b"", edges.take(order), int(blocks[-1]) + 1)
    state = _first_states(seed, int(lengths.max()).bit_length()).take(lengths, axis=1)
    # At each block, the texts that end in it take what is left of them, and the longer ones go on.
    start = 0
    for block, end in enumerate(np.bincount(blocks).cumsum().tolist()):
        if start < end:
            last = _MASKS.take(lengths[start:end] - np.uint32(block * _BLOCK), axis=1) & words[block, :, start:end]
            last[2] <<= _BITS[8]
            state[:, start:end] += last
        if end < len(texts):
            state[:, end:] += words[block, :, end:]
            _mix(*state[:, end:])
        start = end
    _finish(*state)
    hashes = np.empty(len(texts), np.uint64)
    hashes[order] = state[1].astype(np.uint64) << np.uint64(32) | state[2]
    return hashes


def _blocks(data: bytes, starts: NDArray[Any], count: int) -> Words:
    """So many blocks of three words from each start, by block, word and start. They may run past a text's end."""
    size = count * _BLOCK
    windows: NDArray[Any] = np.ndarray(len(data) + 1, f"V{size}", data + bytes(size), strides=(1,))
    words: Words = windows[starts].view("<u4")
    return words.reshape(-1, count, 3).transpose(1, 2, 0)


@lru_cache(maxsize=8)
def _first_states(seed: int, bits: int) -> Words:
    """The three words of state before the first block, for each length that fits in so many bits."""
    state = np.tile(np.arange(2**bits, dtype=np.uint32) + np.uint32(_START), (3, 1))
    if seed:
        state += np.array([[seed >> 32 & 0xFFFFFFFF], [seed & 0xFFFFFFFF], [0]], np.uint32)
        _mix(*state)
    return state


def _mix(a: Words, b: Words, c: Words) -> None:
    for bits in (4, 6, 8, 16, 19, 4):
        a -= c
        a ^= _rotated(c, bits)
        c += b
        a, b, c = b, c, a


def _finish(a: Words, b: Words, c: Words) -> None:
    for bits in (14, 11, 25, 16, 4, 14, 24):
        c ^= b
        c -= _rotated(b, bits)
        a, b, c = b, c, a


def _rotated(words: Words, bits: int) -> Words:
    return (words << _BITS[bits]) | (words >> _BITS[32 - bits])
