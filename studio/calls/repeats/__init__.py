"""Recognising a call that repeats an earlier one."""
