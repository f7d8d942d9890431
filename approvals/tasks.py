from celery import shared_task

from approvals import notifications


@shared_task
def notify() -> None:
    notifications.announce()
    notifications.outbox.send_due()


@shared_task
def tidy() -> None:
    notifications.outbox.forget_old()
