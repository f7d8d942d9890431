"""Carrying out each submission of a form once, however often the browser sends it."""
