"""Storing and serving results that are too large to return whole."""
