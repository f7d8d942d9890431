"""Serializers for input in which a misspelt key must not pass unnoticed."""

from collections.abc import Iterator, Mapping
from difflib import get_close_matches
from typing import Any

from rest_framework import serializers

Place = tuple[str | int, ...]


class StrictSerializer(serializers.Serializer):
    def to_internal_value(self, data: Any) -> Any:
        if not isinstance(data, Mapping):
            raise serializers.ValidationError({"non_field_errors": ["Expected keys and values."]})
        if unknown := [str(key) for key in data if key not in self.fields]:
            raise serializers.ValidationError({key: [self._why_not(key)] for key in unknown})
        return super().to_internal_value(data)

    def _why_not(self, key: str) -> str:
        if close := get_close_matches(key, list(self.fields), n=1):
            return f"Unknown key. Did you mean {close[0]}?"
        return f"Unknown key. The keys here are: {', '.join(self.fields)}."


def flatten(errors: Any, place: Place = ()) -> Iterator[tuple[Place, str]]:
    """Each message in a serializer's errors, with the keys and indexes that lead to it."""
    if isinstance(errors, str):
        yield place, str(errors)
        return
    for key, inner in errors.items() if isinstance(errors, Mapping) else enumerate(errors):
        is_step = key not in ("non_field_errors", "__all__") and not (
            isinstance(key, int) and isinstance(inner, str)
        )
        yield from flatten(inner, (*place, key) if is_step else place)


def spell(place: Place) -> str:
    return "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in place)[1:]


def pick(entry: Mapping[str, Any], *keys: str) -> dict[str, Any]:
    return {key: entry[key] for key in keys if key in entry}


def optional_choice(*choices: str) -> serializers.ChoiceField:
    message = f'"{{input}}" is not known. Use {" or ".join(choices)}.'
    return serializers.ChoiceField(
        choices, required=False, error_messages={"invalid_choice": message}
    )
