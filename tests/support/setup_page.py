"""The set-up page, used without a browser."""

import re
from html.parser import HTMLParser

from connectors import tasks
from connectors.models import Draft
from tests.support.ports import eventually
from tests.support.signin import browser_of


class SetupPage(HTMLParser):
    """Holds the fields that a browser would send. Keyword arguments stand for typing."""

    def __init__(self, person, path):
        super().__init__()
        self.client, self.path, self.fields = browser_of(person), path, {}
        self.text, self._open = self.client.get(path).text, None
        self.feed(re.sub(r"(?s)<template.*?</template>", "", self.text))

    def handle_starttag(self, tag, attributes):
        about = dict(attributes)
        if tag in ("select", "textarea"):
            self._open = about.get("name")
        elif tag == "option" and ("selected" in about or self._open not in self.fields):
            self.fields[self._open] = [about.get("value", "")]
        elif tag == "input" and (about.get("type") != "checkbox" or "checked" in about):
            default = "on" if about.get("type") == "checkbox" else ""
            self.fields.setdefault(about.get("name"), []).append(about.get("value", default))

    def handle_data(self, text):
        if self._open and text.strip() and self.fields.get(self._open) in (None, [""]):
            self.fields[self._open] = [text.strip()]

    def handle_endtag(self, tag):
        if tag in ("select", "textarea"):
            self._open = None

    def post(self, path, typed):
        self.fields |= typed
        sent = {name: value for name, value in self.fields.items() if name}
        return self.client.post(path, sent, headers={"HX-Request": "true"})

    def save(self, **typed):
        """The page that follows, or the refusal."""
        answer = self.post(self.path, typed)
        return (self.client.get(answer["HX-Redirect"]) if "HX-Redirect" in answer else answer).text

    def test(self, **typed):
        """What the page shows when the test has ended."""
        started = self.post(re.sub("/(change|add)/", "/test/", self.path), typed).text
        [(outcome, draft_id)] = re.findall(r'hx-post="([^"]*/test/([\w-]+)/[^"]*)"', started)
        tasks.test_draft(draft_id)
        eventually(Draft.objects.filter(pk=draft_id, checked_at__isnull=False).exists)
        shown = self.post(outcome, {}).text
        if 'name="draft"' in shown:
            self.fields["draft"] = draft_id
        return shown
