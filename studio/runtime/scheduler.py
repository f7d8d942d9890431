"""Celery's scheduler, without its file and without its trust in the clock."""

from typing import Any

from celery import beat


class Scheduler(beat.Scheduler):
    def tick(self, *args: Any, **kwargs: Any) -> float:
        """After the clock is set back, Celery would do nothing until it had caught up."""
        now = self.app.now()
        if ahead := [each for each in self.schedule.values() if (each.last_run_at or now) > now]:
            for entry in ahead:
                entry.last_run_at = now
            self.populate_heap()
        return super().tick(*args, **kwargs)
