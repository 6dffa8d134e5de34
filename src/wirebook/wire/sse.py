"""Splits a stream of server-sent events, keeping each event's bytes as they came."""

from collections.abc import Iterable, Iterator

from wirebook.wire.errors import Flood


def events(chunks: Iterable[bytes], limit_bytes: int) -> Iterator[tuple[bytes, bytes]]:
    """Each event's raw bytes and its data. An event that is only a comment has no data."""
    raw = bytearray()
    line_start = 0
    data: list[bytes] = []
    after_cr = False
    for chunk in chunks:
        for piece in chunk.splitlines(keepends=True):
            raw += piece
            if len(raw) > limit_bytes:
                raise Flood(f"the server sent an event of over {limit_bytes:,} bytes")
            completes_crlf = after_cr and piece == b"\n"  # the two halves came in different chunks
            after_cr = piece.endswith(b"\r")
            if not piece.endswith((b"\r", b"\n")):
                continue
            line, line_start = bytes(raw[line_start:]).rstrip(b"\r\n"), len(raw)
            name, _, value = line.partition(b":")
            if name == b"data":
                data.append(value.removeprefix(b" "))
            elif not line and not completes_crlf:
                yield bytes(raw), b"\n".join(data)
                raw, line_start, data = bytearray(), 0, []
