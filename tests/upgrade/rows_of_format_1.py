"""Run by the installed 0.1.0. Adds the kinds of row that its commands and API do not make.

Prints, as JSON, what a person would hold in order to use them.
"""

import json
import os
import sys

import django
import pyotp

os.environ["DJANGO_SETTINGS_MODULE"] = "studio.settings"
django.setup()


def main(certificate, channel_url):
    from django.contrib.admin.models import ADDITION, LogEntry
    from django.contrib.auth.models import Permission
    from django.test import Client

    from approvals.models import Channel, Notice
    from connectors import actions, library
    from connectors.connections import actions as connections
    from connectors.egress.models import CertificateAuthority, InternalRange
    from connectors.models import Authorization, Connector, PolicyRule
    from connectors.vault import store
    from studio.accounts import second_factor
    from studio.accounts.models import Identity, Person, SignInAttempt
    from studio.agents.models import Agent
    from studio.calls.models import Run
    from studio.oauth import consents
    from studio.playground.models import Turn

    ana, ben = (Person.objects.get(username=name) for name in ("ana", "ben"))
    agent, crm = Agent.objects.get(slug="desk"), Connector.objects.get(slug="crm").latest

    ana.user_permissions.add(Permission.objects.get(codename="view_channel"))
    Identity.objects.create(person=ana, issuer="https://issuer.test", subject="1")
    SignInAttempt.objects.create(username_digest="0" * 64)
    second_factor.add(ben, factor := pyotp.random_base32(), 0)
    (browser := Client()).force_login(ana)
    LogEntry.objects.log_actions(ana.pk, [agent], ADDITION)

    InternalRange.objects.create(network="10.20.0.0/16")
    CertificateAuthority.objects.create(name="Ours", certificate=certificate)
    PolicyRule.objects.create(host="blocked.test", reason="Not ours")
    library.publish(crm, by=ana)
    actions.save_draft(crm.propose(), {"token": "a-drafted-token"}, by=ana)
    personal = Connector.objects.get(slug="notes").latest
    connections.save_keys(personal, {"token": "Bearer anas-own-key"}, by=ana)
    Authorization.objects.create(state_digest="1" * 64, person=ana)

    channel = Channel.objects.create(name="Chat", for_everyone=False)
    channel.requesters.add(agent)
    store.put(channel.secret_name, {"url": channel_url})
    Notice.objects.create(channel=channel, due_at=None)

    chat = Run.objects.create(agent=agent, person=ana, is_chat=True)
    Turn.objects.create(run=chat, is_model=False, state="done", text="Hello from before")
    access, _ = consents.redeem(consents.give(ana, agent, {"client_name": "Desktop"}))
    cookie = browser.cookies["sessionid"].value
    print(json.dumps({"access": access, "cookie": cookie, "chat": str(chat.pk), "factor": factor}))


main(*sys.argv[1:])
