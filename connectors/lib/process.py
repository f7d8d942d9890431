"""This process's name among the others of its deployment. Each start gets a new one."""

import secrets

ID = secrets.token_hex(8)
