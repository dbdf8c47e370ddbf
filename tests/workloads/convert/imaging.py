"""What the tests of conversions to TIFF share."""

import io
import re

import numpy as np
import tifffile
from converting import RefusedError

IDX_TYPES = {"u1": 0x08, "i1": 0x09, "i2": 0x0B, "i4": 0x0C, "f4": 0x0D, "f8": 0x0E}


def read_pages(data):
    """The pixels of each page, and the labels, which are None where a page has none."""
    with tifffile.TiffFile(io.BytesIO(data)) as tiff:
        return [page.asarray() for page in tiff.pages], [page.tags.valueof("PageName") for page in tiff.pages]


def assert_pages(data, images, labels=None):
    pages, found = read_pages(data)
    assert len(pages) == len(images)
    for page, image in zip(pages, images, strict=True):
        np.testing.assert_array_equal(page, image.astype(image.dtype.newbyteorder("=")), strict=True)
        if page.dtype.kind == "f":
            assert np.array_equal(np.signbit(page[page == 0]), np.signbit(image[image == 0]))
    assert found == (labels or [None] * len(images))


def random_values(rng, shape, kind):
    """Any bits at all, so floats include NaNs and denormal numbers."""
    return np.frombuffer(rng.bytes(int(np.prod(shape)) * np.dtype(kind).itemsize), kind).reshape(shape).copy()


def idx_header(kind, shape):
    return bytes([0, 0, IDX_TYPES[kind], len(shape)]) + np.array(shape, ">u4").tobytes()


def as_idx(array):
    return idx_header(array.dtype.str[1:], array.shape) + array.astype(array.dtype.newbyteorder(">")).tobytes()


def mutate(convert, data, from_, rounds, places=None, alphabet=range(256), **settings):
    """Changes a few bytes each round. The result must be a TIFF, or a refusal that says where."""
    rng = np.random.default_rng(len(data))
    refusals = []
    for _ in range(rounds):
        changed = bytearray(data)
        for place in rng.choice(len(data) if places is None else places, rng.integers(1, 4)):
            changed[place] = rng.choice(list(alphabet))
        try:
            assert convert(bytes(changed), "out.tif", from_=from_, **settings).startswith(b"II*\0")
        except RefusedError as error:
            refusals.append(str(error))
    assert refusals
    assert [message for message in refusals if not re.search(r"-in\b.*((byte|line) \d|holds no image)", message)] == []
