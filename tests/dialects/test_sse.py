from hypothesis import given, settings
from hypothesis import strategies as st

from foldline.dialects.sse import Parser, events_in

PIECES = [b"data:", b"data: ", b"event: e", b"x", b"{}", b"\n", b"\r\n", b": c", b"\xff"]


@settings(max_examples=200)
@given(st.lists(st.sampled_from(PIECES)), st.data())
def test_a_streams_events_do_not_depend_on_where_its_chunks_end(pieces, data):
    stream = b"".join(pieces)
    cuts = sorted(data.draw(st.lists(st.integers(0, len(stream)), max_size=6)))
    chunks = [stream[a:b] for a, b in zip([0, *cuts], [*cuts, None], strict=True) if stream[a:b]]
    parser = Parser()
    assert [event for chunk in [*chunks, b""] for event in parser.feed(chunk)] == events_in(stream)


def test_an_event_of_several_lines_is_one():
    assert Parser().feed(b': c\n\nevent: e\r\ndata: {"a":\r\ndata:1}\r\n\r\ndata: b\n') == [(b"e", b'{"a":\n1}')]
