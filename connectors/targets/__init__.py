"""A server with all that is needed to reach it, and the open connections to it."""
