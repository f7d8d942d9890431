"""Agents, their deployments and keys, and plans."""

from typing import Any

from django.shortcuts import get_object_or_404
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from connectors.importing.entries import ConfigEntry
from connectors.lib.people import person_of
from connectors.lib.validation import StrictSerializer
from studio.accounts.models import Person
from studio.agents import actions, plans, toolset
from studio.agents.models import Agent, Deployment, Key, Plan
from studio.api.staff.base import Collection, Entries, Member, StaffView, documented
from studio.config import agent_entries, exporting
from studio.config.entries import Report
from studio.config.format import AgentEntry, PlanEntry


class PlanEntries(Entries):
    queryset, entry = Plan.objects.all(), PlanEntry

    def describe(self, row: Plan) -> ConfigEntry:
        return {"slug": row.slug, "name": row.name, "max_tools": row.max_tools}

    def apply(self, entry: ConfigEntry, report: Report) -> None:
        agent_entries.apply_plan(entry, report)
        report.warnings += plans.warnings(Agent.objects.filter(plan__slug=entry["slug"]))


@documented("plans", PlanEntry, get="list", post="create")
class Plans(PlanEntries, Collection):
    pass


@documented("plan", PlanEntry, get="get", patch="change", delete="delete")
class OnePlan(PlanEntries, Member):
    pass


class AgentEntries(Entries):
    queryset, entry = exporting.AGENTS.select_related("deployment"), AgentEntry

    def describe(self, row: Agent) -> ConfigEntry:
        described, deployment = exporting.describe_agent(row), row.deployment
        if not any(
            self.request.user.has_perm(f"approvals.{may}_rule") for may in ("view", "change")
        ):
            del described["rules"]
        if not self.request.user.has_perm("agents.change_agent"):
            del described["callback_url"]  # Its path can be what lets a sender in.
        status = {
            "deployment": deployment and deployment.number,
            "paused": row.is_paused,
            "undeployed_changes": toolset.has_undeployed_changes(row),
        }
        return described | {"status": status}

    def apply(self, entry: ConfigEntry, report: Report) -> None:
        for action in ("add", "delete") if "rules" in entry else ():
            self.require(action, "approvals.rule")
        agent_entries.apply_agent(entry, report, deploy=False)
        report.warnings += plans.warnings(Agent.objects.filter(slug=entry["slug"]))


@documented("agents", AgentEntry, get="list", post="create")
class Agents(AgentEntries, Collection):
    pass


@documented("agent", AgentEntry, get="get", patch="change", delete="delete")
class OneAgent(AgentEntries, Member):
    pass


class AgentView(StaffView):
    queryset = Agent.objects.all()


class NewDeployment(StrictSerializer):
    like = serializers.IntegerField(
        required=False,
        min_value=1,
        max_value=2**31 - 1,
        help_text="An earlier one's number, to roll back.",
    )
    in_part = serializers.BooleanField(
        default=False, help_text="Roll back even if some of its connectors have been deleted."
    )


def _deployment(deployment: Deployment) -> dict[str, Any]:
    pins = deployment.pins.order_by("version__connector__slug")
    columns = pins.values_list("version__connector__slug", "version__number", "tools")
    return {
        "number": deployment.number,
        "note": deployment.note,
        "deployed_by": deployment.deployed_by and deployment.deployed_by.username,
        "deployed_at": deployment.deployed_at.isoformat(),
        "connectors": [
            dict(zip(("slug", "version", "tools"), row, strict=True)) for row in columns
        ],
        "deleted_connectors": deployment.deleted_pins,
    }


@documented("deployments", NewDeployment, get="list", post="add_to")
class Deployments(AgentView):
    def get(self, request: Request, slug: str) -> Response:
        """The latest 100, newest first."""
        found = self.find("view", slug).deployments.select_related("deployed_by")
        return Response(
            {"results": list(map(_deployment, found.order_by("-number")[:100])), "next": None}
        )

    def post(self, request: Request, slug: str) -> Response:
        """Deploy the newest version of each connector. Answers with the deployment in use, and
        `changed` says whether that is a new one."""
        agent = self.find("change", slug)
        asked = NewDeployment().run_validation(request.data)
        number = asked.get("like")
        like = get_object_or_404(agent.deployments, number=number) if number else None
        made = actions.deploy(agent, by=person_of(request), like=like, in_part=asked["in_part"])
        return Response(_deployment(agent.deployment) | {"changed": made is not None})


class NewKey(StrictSerializer):
    label = serializers.CharField(default="", allow_blank=True, max_length=100)  # type: ignore[assignment]
    person = serializers.SlugRelatedField(
        slug_field="username",
        queryset=Person.objects.filter(is_active=True),
        default=None,
        allow_null=True,
    )
    may_name_person = serializers.BooleanField(default=False)


def _key(key: Key) -> dict[str, Any]:
    return {
        "id": key.pk,
        "ending": key.ending,
        "label": key.label,
        "person": key.person and key.person.username,
        "may_name_person": key.may_name_person,
        "revoked": key.revoked_at is not None,
    }


@documented("keys", NewKey, get="list", post="create")
class Keys(AgentView):
    def get(self, request: Request, slug: str) -> Response:
        """Newest first."""
        keys = self.find("view", slug).keys.filter(for_playground=False).select_related("person")
        return Response({"results": list(map(_key, keys)), "next": None})

    def post(self, request: Request, slug: str) -> Response:
        """Make a key. Its `secret` is in this answer and nowhere else."""
        secret = actions.issue_key(
            self.find("change", slug), **NewKey().run_validation(request.data)
        )
        return Response(
            _key(Key.objects.get(digest=Key.digest_of(secret))) | {"secret": secret}, 201
        )


@documented("key", post="revoke")
class RevokeKey(AgentView):
    def post(self, request: Request, slug: str, id: int) -> Response:
        """It holds for the very next call."""
        key = get_object_or_404(self.find("change", slug).keys, for_playground=False, pk=id)
        key.revoke()
        return Response(_key(key))
