"""The words for the values that pages show."""

from arauto.portal.wording import N_

STATES = {
    "delivered": N_("Delivered"),
    "pending": N_("Pending"),
    "failed": N_("Failed"),
    "held": N_("Held"),
    "cancelled": N_("Cancelled"),
    "skipped": N_("Skipped"),
}
STATE_HELP = {
    "held": N_("The endpoint is paused. This delivery is waiting for it to be resumed."),
    "cancelled": N_(
        "Before this could be delivered, the endpoint was paused or removed, or the event's data was erased."
    ),
    "skipped": N_("This was not sent, because the endpoint was paused or webhooks were turned off."),
}
PAUSES = {
    "manual": N_("Paused by hand"),
    "failures": N_("Paused after repeated failures"),
    "gone": N_("Paused because the server answered that the address is gone (410)"),
    "failing": N_("Paused after failing for a long time"),
}
RANGES = {"day": N_("24 hours"), "week": N_("7 days"), "month": N_("30 days")}
ROLES = {
    "publish": N_("Publishes events, and nothing else."),
    "read": N_("Reads everything but secrets."),
    "tenant": N_("Manages one tenant's endpoints and deliveries."),
    "admin": N_("Does everything in this environment."),
}
MATCHES = {
    "tenant": N_("Tenant"),
    "endpoint": N_("Endpoint"),
    "event": N_("Event"),
    "message": N_("Resent as"),
    "delivery": N_("Delivery"),
    "attempt": N_("Attempt"),
}
# By the `done` parameter that an action redirects with.
DONE = {
    "saved": N_("Changes saved."),
    "removed": N_("Endpoint removed."),
    "paused": N_("Endpoint paused."),
    "resumed": N_("Endpoint resumed."),
    "resent": N_("Queued to be sent again."),
    "recovering": N_("Recovery started."),
    "read": N_("Notices marked as read."),
    "revoked": N_("Key revoked."),
}
