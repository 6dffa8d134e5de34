import copy
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from wirebook.agent.gemini_schemas import for_gemini

REFUSED = {
    "$schema",
    "$ref",
    "$defs",
    "additionalProperties",
    "exclusiveMinimum",
    "uniqueItems",
    "const",
    "oneOf",
}


@pytest.mark.parametrize(
    ("schema", "fitted"),
    [
        ({"$schema": "x", "type": "object", "additionalProperties": False}, {"type": "object"}),
        ({"type": ["string", "null"]}, {"type": "string", "nullable": True}),
        ({"type": ["string", "number"]}, {"anyOf": [{"type": "string"}, {"type": "number"}]}),
        ({"type": "integer", "enum": [1, 2]}, {"type": "integer", "description": '{"enum": [1, 2]}'}),
        ({"description": "Age.", "exclusiveMinimum": 0}, {"description": 'Age. {"exclusiveMinimum": 0}'}),
        ({"type": "array"}, {"type": "array", "items": {}}),
        ({"oneOf": [{"const": "a"}]}, {"anyOf": [{"enum": ["a"]}]}),
        ({"properties": {"const": {"type": "string"}}}, {"properties": {"const": {"type": "string"}}}),
        (
            {"items": {"allOf": [{"$ref": "#/definitions/I"}]}, "definitions": {"I": {"type": "integer"}}},
            {"items": {"type": "integer"}},
        ),
    ],
)
def test_the_meaning_is_kept_in_the_keywords_that_gemini_takes(schema, fitted):
    assert for_gemini(schema) == fitted


def test_references_that_multiply_are_cut_off():
    levels = {f"d{n}": {"anyOf": [{"$ref": f"#/$defs/d{n + 1}"}] * 2} for n in range(40)}
    assert len(json.dumps(for_gemini({"$ref": "#/$defs/d0", "$defs": levels}))) < 10_000


LEAVES = [
    True,
    {"$ref": "#"},
    {"const": 1},
    {"type": ["array", "null"]},
    {"uniqueItems": True},
    {"enum": [1]},
]
SCHEMAS = st.recursive(
    st.sampled_from(LEAVES),
    lambda inner: st.fixed_dictionaries(
        {},
        optional={
            "items": inner,
            "additionalProperties": inner,
            "properties": st.dictionaries(st.sampled_from("ab"), inner),
            "oneOf": st.lists(inner, max_size=2),
            "allOf": st.lists(inner, max_size=2),
        },
    ),
    max_leaves=6,
)


def subschemas(schema):
    yield schema
    inner = [*schema.get("properties", {}).values(), *schema.get("anyOf", [])]
    for each in inner + ([schema["items"]] if "items" in schema else []):
        yield from subschemas(each)


@given(SCHEMAS)
def test_no_refused_keyword_is_left_and_the_original_is_untouched(inner):
    schema = {"type": "object", "properties": {"x": inner}}
    before = copy.deepcopy(schema)
    for each in subschemas(for_gemini(schema)):
        assert not REFUSED & each.keys()
        assert isinstance(each.get("type", ""), str)
        assert all(isinstance(choice, str) for choice in each.get("enum", []))
    assert schema == before
