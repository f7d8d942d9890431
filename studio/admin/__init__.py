"""The staff's pages about agents, rules and calls. Importing a module registers its pages."""

from studio.admin import agents, calls, rules  # noqa: F401
