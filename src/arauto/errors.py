"""The one error tree."""

from typing import ClassVar


class ArautoError(Exception):
    """The base of every error that Arauto raises on purpose."""


class SetupError(ArautoError):
    """The settings, a contract file or the database do not let Arauto start."""


class Refusal(ArautoError):
    """An operation that was not carried out, and why.

    The sentence and its values stay apart so that the portal can translate the sentence, and so that
    users' text is never read as a format string.
    """

    status: ClassVar[int] = 400
    code: ClassVar[str] = "bad_request"

    def __init__(self, sentence: str, /, *, field: str | None = None, **values: object) -> None:
        self.sentence = sentence
        self.field = field
        self.values = values
        super().__init__(sentence.format(**values))


class Unauthorized(Refusal):
    status, code = 401, "unauthorized"


class Forbidden(Refusal):
    status, code = 403, "forbidden"


class NotFound(Refusal):
    status, code = 404, "not_found"


class TooSlow(Refusal):
    status, code = 408, "too_slow"


class Conflict(Refusal):
    status, code = 409, "conflict"


class TooLarge(Refusal):
    status, code = 413, "too_large"


class Invalid(Refusal):
    status, code = 422, "invalid"


class BadRows(Invalid):
    """An import that changed nothing. The `field` of each of `rows` is like `endpoints.3.url`."""

    def __init__(self, rows: list[Refusal]) -> None:
        super().__init__(
            "Nothing was imported. {at}: {cause}", field=rows[0].field, at=rows[0].field, cause=rows[0]
        )
        self.rows = rows


class Busy(Refusal):
    """Worth trying again after `retry_after` seconds."""

    status, code = 429, "rate_limited"
    retry_after = 1


class Unavailable(Busy):
    status, code = 503, "unavailable"
