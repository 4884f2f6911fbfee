"""A tensor's bytes, through a reader of its own."""

from weightlint.formats import data


def chunks_of(tensor, limit=data.CHUNK_BYTES):
    with data.Reader() as reader:
        yield from reader.chunks(tensor, limit)
