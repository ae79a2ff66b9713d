"""Compresses chunks with DEFLATE (RFC 1951), and spots cheaply those that will not shrink."""

import deflate

_LEVEL = 6
_TEXT_LEVEL = 9  # it saves up to 2% on kernels, but is several times slower on weights
_MAX_TEXT_BYTES = 128 << 10
_WINDOW = 1 << 15  # how far back DEFLATE can refer
_MIN_SAMPLED = 16 << 10  # a smaller chunk is simply compressed
_SLICES = 16
_MAX_SAMPLE_RATIO = 0.91  # over 7/8, as a sample shrinks less than the whole; f32 gives 0.93


def compress(chunk: bytes) -> bytes:
    """Return the chunk as a raw DEFLATE stream."""
    is_small_text = len(chunk) <= _MAX_TEXT_BYTES and b"\0" not in chunk
    return bytes(deflate.deflate_compress(chunk, _TEXT_LEVEL if is_small_text else _LEVEL))


def may_shrink(chunk: bytes) -> bool:
    """Return whether samples of the chunk suggest that it is worth compressing."""
    if len(chunk) < _MIN_SAMPLED:
        return True
    stride = len(chunk) // _SLICES
    starts = range(0, _SLICES * stride, stride)
    width = max(256, stride // 64)
    sample = b"".join([chunk[start : start + width] for start in starts])
    if len(deflate.deflate_compress(sample, 1)) <= _MAX_SAMPLE_RATIO * len(sample):
        return True
    # Short slices hide long repeats, so look for those in the chunk itself.
    return any(chunk.find(chunk[at : at + 32], at + 1, at + _WINDOW) >= 0 for at in starts[1::4])
