from django.apps import AppConfig  # type: ignore[import-untyped]


class OutboxConfig(AppConfig):  # type: ignore[misc]
    name = "arauto.outbox.django"
    label = "arauto_outbox"
