"""Catalogs and queries as files."""

from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from wirebook.errors import WirebookError
from wirebook.search.files import Query, read_queries, read_tools


def test_a_file_saved_on_windows_reads_the_same(tmp_path):
    path = tmp_path / "tools.jsonl"
    path.write_bytes('\ufeff{"server": "a", "name": "x\u2028é"}\r\n\r\n{"server": "a", "name": "y"}'.encode())
    assert read_tools(path) == {"a": [{"name": "x\u2028é"}, {"name": "y"}]}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b'{"query": "a"}\n{"query": ', "line 2: not JSON"),
        (b"[]", 'line 1: expected an object with the text field "query"'),
        (b'{"query": "a", "relevant": "a/b"}', '"relevant" must be a list'),
        (b'{"query": "a", "alternatives": {"a/b": 1}}', '"alternatives" must map'),
        (b"[" * 100_000, "too deep"),
        ('{"query": "a"}'.encode("utf-16"), "Save it as UTF-8"),
    ],
    ids=range(6),
)
def test_a_bad_file_is_refused_with_its_cause(tmp_path, content, cause):
    (tmp_path / "queries.jsonl").write_bytes(content)
    with pytest.raises(WirebookError, match=cause):
        read_queries(tmp_path / "queries.jsonl")


def test_any_bytes_are_read_or_refused(tmp_path):
    pieces = st.sampled_from([b'{"query":', b'"a"', b',"relevant":', b"[", b"]", b"}", b"1", b"\n", b"\xff"])

    @given(st.lists(pieces).map(b"".join))
    def check(content):
        (tmp_path / "any").write_bytes(content)
        with suppress(WirebookError):
            assert all(isinstance(query.text, str) for query in read_queries(tmp_path / "any"))

    check()


def test_recall_counts_each_need_once_and_accepts_an_alternative():
    query = Query("q", ["a/x", "a/y"], {"a/x": ["b/x"]})
    assert [query.recall(ranked) for ranked in ([], ["b/x"], ["a/x", "b/x"], ["b/x", "a/y"])] == [
        0,
        0.5,
        0.5,
        1,
    ]
