"""Signing what Studio posts, be it a webhook tool's call or a notification."""
