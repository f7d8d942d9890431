"""What a notification says. It only links to the requests, because deciding needs a sign-in."""

from dataclasses import dataclass
from typing import Any

from django.conf import settings
from django.urls import reverse

from approvals.models import Approval
from connectors.lib import jsontext, text
from connectors.templatetags.untrusted import escaped, exact_json

MOST_LISTED = 15
MAX_ARGUMENTS = 1500


@dataclass(frozen=True)
class Message:
    approvals: list[Approval]  # The first few. A test has none.
    count: int
    with_arguments: bool

    @property
    def inbox_url(self) -> str:
        return settings.STUDIO_URL + reverse("inbox", settings.ROOT_URLCONF)

    @property
    def headline(self) -> str:
        if not self.count:
            return "This is a test from Connector Studio"
        calls = "A call is" if self.count == 1 else f"{self.count:,} calls are"
        return f"{calls} waiting for approval"

    @property
    def onward(self) -> str:
        more = self.count - len(self.approvals)
        return f"{more:,} more in the inbox" if more else "The inbox"

    def as_text(self) -> str:
        parts = [f"{self._describe(each)}\nReview it: {each.url}" for each in self.approvals]
        return "\n\n".join([f"{self.headline}.", *parts, f"{self.onward}: {self.inbox_url}\n"])

    def for_slack(self) -> dict[str, Any]:
        """What agents and servers wrote goes only in plain text, where it can mention nobody."""

        def block(kind: str, said: str) -> dict[str, Any]:
            plain = {"emoji": False} if kind == "plain_text" else {}
            return {"type": "section", "text": {"type": kind, "text": said, **plain}}

        blocks = [block("mrkdwn", f"*{self.headline}*")]
        for each in self.approvals:
            said = text.excerpt(self._describe(each), 2900)
            blocks += [block("plain_text", said), block("mrkdwn", f"<{each.url}|Review it>")]
        blocks.append(block("mrkdwn", f"<{self.inbox_url}|{self.onward}>"))
        return {"text": self.headline, "blocks": blocks, "unfurl_links": False}

    def for_programs(self) -> dict[str, Any]:
        listed = [
            {
                "id": each.pk,
                "url": each.url,
                "agent": each.requester.name,
                "person": each.person and each.person.username,
                "connector": each.connector_name,
                "tool": each.tool,
                "expires_at": each.expires_at.isoformat(),
                **({"arguments": jsontext.Raw(each.arguments_json)} if self.with_arguments else {}),
            }
            for each in self.approvals
        ]
        kind = "approvals.waiting" if self.count else "test"
        return {"type": kind, "count": self.count, "approvals": listed, "inbox": self.inbox_url}

    def _describe(self, approval: Approval) -> str:
        person = f" for {approval.person}" if approval.person else ""
        line = f"{approval}, asked by the agent {approval.requester}{person}"
        said = escaped(" ".join(line.split()))
        if self.with_arguments:
            said += f"\n{text.excerpt(exact_json(approval.arguments_json), MAX_ARGUMENTS)}"
        return said
