"""Showing what an agent or a server sent, with nothing cut and nothing hidden."""

import json
import unicodedata
from typing import Any

import regex
from django import template
from django.utils.html import escape, format_html, format_html_join
from django.utils.safestring import SafeString, mark_safe

from connectors.lib import jsontext

register = template.Library()

# Controls, direction changes, surrogates, unassigned code points, unusual spaces, and whatever
# else a browser draws as nothing.
UNSEEN = regex.compile(r"(?![ \n])[\p{C}\p{Z}\p{Default_Ignorable_Code_Point}\u2800]")

# A longer value, such as a file, scrolls in a box, so that the other arguments can be found.
LONG_VALUE = 20_000


@register.filter
def visible(text: Any) -> SafeString:
    return mark_safe(UNSEEN.sub(_marker, escape(text)))


def _marker(match: regex.Match[str]) -> str:
    code = f"U+{ord(match[0]):04X}"
    name = unicodedata.name(match[0], "control character").lower()
    label = {"\t": "tab", "\r": "CR"}.get(match[0], code)
    return f'<mark class="unseen" title="{name}">{label}</mark>'


@register.filter
def exact_json(text: str) -> str:
    """The same JSON value, indented, with unseen characters written as escapes."""
    return escaped(jsontext.pretty(jsontext.loads(text)))


def escaped(text: str) -> str:
    return UNSEEN.sub(lambda match: json.dumps(match[0])[1:-1], text)


@register.filter
def as_fields(text: str) -> SafeString:
    arguments = jsontext.loads(text)
    return _value(arguments) if arguments else mark_safe('<p class="muted">No arguments.</p>')


def _value(value: Any) -> SafeString:
    if isinstance(value, dict) and value:
        rows = ((_text(key), _value(item)) for key, item in value.items())
        html = format_html_join("", "<div><dt>{}</dt><dd>{}</dd></div>", rows)
        return format_html('<dl class="fields">{}</dl>', html)
    if isinstance(value, list) and value:
        html = format_html_join("", "<li>{}</li>", ((_value(item),) for item in value))
        return format_html('<ol class="items">{}</ol>', html)
    if isinstance(value, str) and len(value) > LONG_VALUE:
        return format_html(
            '<p class="muted">{} characters. Scroll to read them all.</p>'
            '<div class="long" tabindex="0">{}</div>',
            f"{len(value):,}",
            _text(value),
        )
    if isinstance(value, str):
        return _text(value)
    return format_html('<code class="literal">{}</code>', jsontext.dumps(value))


def _text(text: str) -> SafeString:
    # Quotes show the ends of a text, and tell the text "true" from the value true.
    ambiguous = not text or text != text.strip() or text in ("true", "false", "null", "[]", "{}")
    quoted = ambiguous or regex.fullmatch(r"-?\d+(\.\d+)?", text)
    return format_html('<bdi class="text{}">{}</bdi>', " quoted" if quoted else "", visible(text))
