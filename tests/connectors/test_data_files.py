"""The limits on a file's depth and size, which JSON and YAML each have checked in their own way."""

import pytest
from django.core.exceptions import ValidationError

from connectors.importing import files

pytestmark = pytest.mark.once
LONG, DEEP = "x" * 1000, "[" * 101 + "]" * 101
FILES = {
    "a long text, aliased": (f"a: &a {LONG}\nb: [{'*a,' * 1000}]", "aliases"),
    "a long key, aliased": (f"a: &a {{{LONG}: 1}}\nb: [{'*a,' * 1000}]", "aliases"),
    "a long key, merged": (f"a: &a {{{LONG}: 1}}\nb: [{'{<<: *a},' * 1000}]", "aliases"),
    "deep YAML": (f"a: {DEEP}", "nested more than 100"),
    "deep JSON": (f'{{"a": {DEEP}}}', "nested more than 100"),
    "NaN in YAML": ("a: !!float .nan", "such as NaN"),
    "too large for YAML": (f"a: {'9' * 400}.5", "such as NaN"),
    "too large for JSON": ('{"a": 1e999}', "such as NaN"),
}


@pytest.mark.parametrize("name", FILES)
def test_a_file_past_a_limit_is_refused(name):
    content, says = FILES[name]
    with pytest.raises(ValidationError, match=says):
        files.install(content.encode(), by=None)
