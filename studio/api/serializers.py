"""What the API reads and writes. The OpenAPI document is made from these."""

import math
from typing import Any

from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from approvals.models import MAX_NOTE_LENGTH, Approval, Grant
from approvals.models import Status as Decision
from connectors.lib import jsontext
from connectors.lib.validation import StrictSerializer
from connectors.tools import results
from studio.calls import trace
from studio.calls.models import Call, Run, Status
from studio.calls.results import files

MAX_WAIT_SECONDS = 3600


@extend_schema_field({"type": "object", "additionalProperties": True})
class ObjectField(serializers.Field):
    """A JSON object, taken as it is."""

    def to_internal_value(self, data: Any) -> dict[str, Any]:
        if not isinstance(data, dict):
            raise serializers.ValidationError("Expected a JSON object.")
        return data


@extend_schema_field({"type": "object", "additionalProperties": True})
class StoredJSONField(serializers.Field):
    def to_representation(self, value: str) -> Any:
        return jsontext.Raw(value)


@extend_schema_field(OpenApiTypes.NUMBER)
class WaitField(serializers.FloatField):
    def __init__(self, **kwargs: Any) -> None:
        super().__init__(min_value=0, max_value=MAX_WAIT_SECONDS, **kwargs)

    def to_internal_value(self, data: Any) -> float:
        if isinstance(data, bool) or math.isnan(seconds := super().to_internal_value(data)):
            raise serializers.ValidationError("Give a number of seconds.")
        return seconds


class ErrorSerializer(serializers.Serializer):
    code = serializers.CharField()
    message = serializers.CharField()


class ProblemSerializer(serializers.Serializer):
    error = ErrorSerializer()


class ToolQuery(serializers.Serializer):
    format = serializers.ChoiceField(["openai", "anthropic"], required=False)


class ToolSerializer(serializers.Serializer):
    name = serializers.CharField()
    description = serializers.CharField()
    input_schema = ObjectField()
    asks = serializers.BooleanField(help_text="Whether a call waits for a person.")


class GuideSerializer(serializers.Serializer):
    connector = serializers.CharField()
    name = serializers.CharField()
    description = serializers.CharField()
    guide = serializers.CharField()


class UnavailableSerializer(ErrorSerializer):
    connector = serializers.CharField()


class ToolListSerializer(serializers.Serializer):
    tools = ToolSerializer(many=True)
    guides = GuideSerializer(many=True)
    unavailable = UnavailableSerializer(many=True)


class NewRunSerializer(StrictSerializer):
    person = serializers.CharField(
        required=False, allow_null=True, max_length=150, help_text="The username of who it is for."
    )
    label = serializers.CharField(required=False, allow_blank=True, max_length=200)  # type: ignore[assignment]


class RunSerializer(serializers.ModelSerializer):
    agent = serializers.CharField(source="agent.slug")
    person = serializers.CharField(source="person.username", allow_null=True)

    class Meta:
        model = Run
        fields = ["id", "agent", "person", "label", "automatic", "call_count", "created_at"]


class TraceEntrySerializer(serializers.Serializer):
    stage = serializers.CharField()
    server = serializers.CharField()
    tool = serializers.CharField()
    input = serializers.CharField(help_text="The arguments, as JSON text.")
    result = serializers.CharField()
    ok = serializers.BooleanField()
    ms = serializers.IntegerField()
    call = serializers.UUIDField()
    status = serializers.ChoiceField(Status.choices)
    rule = serializers.CharField(allow_null=True, help_text="Which rule or grant decided.")
    session = serializers.CharField(
        allow_null=True, help_text="Says so if the session with the server had to be replaced."
    )


class NewCallSerializer(StrictSerializer):
    tool = serializers.CharField(max_length=200)
    arguments = ObjectField(required=False, allow_null=True)
    run = serializers.UUIDField(required=False, allow_null=True)
    wait = WaitField(required=False, allow_null=True, help_text="Seconds to wait for it to end.")


class WaitQuery(serializers.Serializer):
    wait = WaitField(default=0)


class FileSerializer(serializers.Serializer):
    url = serializers.SerializerMethodField()
    size = serializers.IntegerField(source="file_size", help_text="In bytes.")
    path = serializers.CharField(source="file_path")

    def get_url(self, call: Call) -> str:
        return files.url(call)


class ApprovalLinkSerializer(serializers.Serializer):
    id = serializers.UUIDField()
    url = serializers.URLField()
    expires_at = serializers.DateTimeField()


class CallSerializer(serializers.Serializer):
    id = serializers.UUIDField()
    run = serializers.UUIDField(source="run_id")
    tool = serializers.CharField(source="name")
    status = serializers.ChoiceField(Status.choices)
    result = serializers.SerializerMethodField(help_text="An MCP tool result.")
    error = serializers.SerializerMethodField()
    file = serializers.SerializerMethodField()
    approval = ApprovalLinkSerializer(allow_null=True)

    @extend_schema_field({"type": "object", "additionalProperties": True, "nullable": True})
    def get_result(self, call: Call) -> Any:
        if call.handed_off:
            return results.of_text(trace.QUEUED)
        return jsontext.Raw(call.result_json) if call.result_json else None

    @extend_schema_field(FileSerializer(allow_null=True))
    def get_file(self, call: Call) -> Any:
        return FileSerializer(call).data if call.file_size else None

    @extend_schema_field(ErrorSerializer(allow_null=True))
    def get_error(self, call: Call) -> dict[str, str] | None:
        return {"code": call.error_code, "message": call.error_message} if call.error_code else None


class GrantSerializer(serializers.ModelSerializer):
    agent = serializers.CharField(source="approval.requester.name")
    person = serializers.CharField(source="approval.person.username", allow_null=True)
    tool = serializers.CharField(source="approval.tool_name")
    run = serializers.UUIDField(source="run_id", allow_null=True)
    granted_by = serializers.CharField(source="granted_by.username")

    class Meta:
        model = Grant
        fields = ["id", "agent", "person", "tool", "run", "granted_by", "expires_at", "suspended"]


class ApprovalSerializer(serializers.ModelSerializer):
    url = serializers.URLField()
    status = serializers.ChoiceField(Decision.choices, source="state")
    agent = serializers.CharField(source="requester.name")
    person = serializers.CharField(source="person.username", allow_null=True)
    connector = serializers.CharField(source="connector_name")
    arguments = StoredJSONField(source="arguments_json")
    decided_by = serializers.CharField(source="decided_by.username", allow_null=True)
    needs = serializers.CharField(source="needs_text", help_text="Empty if any one person will do.")
    allowed_by = serializers.SlugRelatedField[Any](slug_field="username", many=True, read_only=True)
    caution = serializers.CharField(help_text="Warns of an identical call. Usually empty.")
    grant = GrantSerializer(allow_null=True, help_text="The grant that allowing it made, if any.")

    class Meta:
        model = Approval
        fields = [
            *("id", "url", "status", "agent", "person", "connector", "tool", "arguments"),
            *("can_change_data", "created_at", "expires_at", "decided_by", "note"),
            *("why", "needs", "allowed_by", "caution", "grant"),
        ]


class DecisionSerializer(StrictSerializer):
    note = serializers.CharField(
        required=False, allow_blank=True, allow_null=True, max_length=MAX_NOTE_LENGTH
    )


@extend_schema_field({"oneOf": [{"type": "integer"}, {"type": "string", "enum": ["run"]}]})
class GrantLengthField(serializers.Field):
    def to_internal_value(self, data: Any) -> Any:
        if data != "run" and type(data) is not int:
            raise serializers.ValidationError('Give a number of minutes, or "run".')
        return data


class AllowSerializer(DecisionSerializer):
    grant = GrantLengthField(
        required=False,
        allow_null=True,
        help_text="Also allow any call to this tool for so many minutes, or for this run.",
    )
