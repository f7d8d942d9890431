"""The OpenAPI document."""

from typing import Any

from drf_spectacular import openapi
from drf_spectacular.extensions import OpenApiAuthenticationExtension

from studio.api.serializers import ProblemSerializer


class AutoSchema(openapi.AutoSchema):
    def get_tags(self) -> list[str]:
        return [self.path.split("/")[3]]

    def _get_response_bodies(self, direction: Any = "response") -> Any:
        problem = self._get_response_for_code(ProblemSerializer, "4XX")
        return super()._get_response_bodies(direction) | {
            "4XX": problem | {"description": "Refused"}
        }


class AgentKeyScheme(OpenApiAuthenticationExtension):
    target_class = "studio.api.authentication.AgentKey"
    name = "agentKey"

    def get_security_definition(self, auto_schema: Any) -> dict[str, str]:
        return {"type": "http", "scheme": "bearer", "description": "From `studio key`."}


class PersonTokenScheme(OpenApiAuthenticationExtension):
    target_class = "studio.api.authentication.PersonToken"
    name = "personalToken"

    def get_security_definition(self, auto_schema: Any) -> dict[str, str]:
        return {"type": "http", "scheme": "bearer", "description": "From `studio token`."}


class KeyOrTokenScheme(OpenApiAuthenticationExtension):
    target_class = "studio.api.authentication.KeyOrToken"
    name = "keyOrToken"

    def get_security_definition(self, auto_schema: Any) -> dict[str, str]:
        return {"type": "http", "scheme": "bearer", "description": "Either of the two."}
