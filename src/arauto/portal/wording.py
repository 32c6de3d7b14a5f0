"""Sentences, numbers and times in the viewer's language and zone."""

from datetime import UTC, datetime, timedelta, tzinfo
from functools import cache
from gettext import GNUTranslations, NullTranslations
from importlib.resources import files
from io import BytesIO
from zoneinfo import ZoneInfo, available_timezones

from babel import Locale
from babel.dates import format_datetime, format_timedelta
from babel.messages.mofile import write_mo
from babel.messages.pofile import read_po
from babel.numbers import format_decimal, format_percent
from babel.units import format_unit
from markupsafe import Markup

from arauto.clock import DAY, HOUR, MINUTE, SECOND, to_datetime
from arauto.errors import Invalid, Refusal
from arauto.service.activity import Count

LANGUAGES = {"en": "English", "pt-BR": "Português"}
# A refusal's values under these names are phrases of ours. All others are data.
_PHRASES = ("verb", "reason")
_UNITS = (("day", DAY), ("hour", HOUR), ("minute", MINUTE), ("second", SECOND))
_YEARS = range(1971, 9999)
_zones = cache(available_timezones)


def N_(sentence: str) -> str:
    """Marks a sentence for the catalog, to be translated where it is shown."""
    return sentence


_PATTERNS = {
    "hour": N_("h a"),
    "day": N_("MMM d"),
    "minute": N_("MMM d, h:mm a"),
    "second": N_("MMM d, h:mm:ss a"),
    "date": N_("MMM d, y"),
    "full": N_("MMM d, y, h:mm:ss a"),
}


@cache
def _catalog(locale: str) -> NullTranslations:
    """Compiled here, so that there is no build step."""
    if locale == "en":
        return NullTranslations()
    compiled = BytesIO()
    source = files("arauto.portal") / "locales" / f"{locale.replace('-', '_')}.po"
    write_mo(compiled, read_po(BytesIO(source.read_bytes())))
    compiled.seek(0)
    return GNUTranslations(compiled)


class Wording:
    def __init__(self, locale: str, zone: str, now: int) -> None:
        self.locale = locale
        self.zone: tzinfo = ZoneInfo(zone) if zone in _zones() else UTC
        self.now = to_datetime(now).astimezone(self.zone)
        self._catalog = _catalog(locale)
        self._cldr = Locale.parse(locale, sep="-")

    def gettext(self, sentence: str, /, **values: object) -> str:
        return self._catalog.gettext(sentence).format(**values)

    def ngettext(self, one: str, many: str, count: int | Count, /, **values: object) -> str:
        n = count.value if isinstance(count, Count) else count
        return self._catalog.ngettext(one, many, n).format(count=self.number(count), **values)

    def refusal(self, refusal: Refusal) -> str:
        phrases = {k: self._catalog.gettext(str(v)) for k, v in refusal.values.items() if k in _PHRASES}
        return self.gettext(refusal.sentence, **refusal.values | phrases)

    def number(self, value: float | Count) -> str:
        if isinstance(value, Count):
            return self.number(value.value) + "+" * value.at_least
        return format_decimal(value, locale=self._cldr)

    def percent(self, part: int, whole: int) -> str:
        """Rounded down, so that one failure is never hidden in 100%."""
        return format_percent(part * 1000 // whole / 1000, "#,##0.#%", locale=self._cldr)

    def duration(self, ms: float) -> str:
        return f"{round(ms)} ms" if ms < SECOND else f"{self.number(round(ms / SECOND, 1))} s"

    def span(self, ms: int) -> str:
        unit, size = next(((u, size) for u, size in _UNITS if ms >= 2 * size and not ms % size), _UNITS[-1])
        return format_unit(ms / size, f"duration-{unit}", locale=self._cldr)

    def time(self, moment: datetime, style: str = "minute") -> str:
        return format_datetime(moment, self.gettext(_PATTERNS[style]), self.zone, self._cldr)

    def ago(self, moment: datetime) -> str:
        delta = moment - self.now
        if timedelta(minutes=-1) < delta < timedelta(seconds=1):
            return self.gettext("just now")
        return format_timedelta(delta, threshold=1, add_direction=True, format="short", locale=self._cldr)

    def stamp(self, moment: datetime, style: str = "minute") -> Markup:
        shown = self.ago(moment) if style == "ago" else self.time(moment, style)
        tag = Markup('<time datetime="{}" title="{}">{}</time>')
        return tag.format(moment.isoformat(timespec="seconds"), self.time(moment, "full"), shown)

    def for_input(self, moment: datetime) -> str:
        return moment.astimezone(self.zone).strftime("%Y-%m-%dT%H:%M")

    def read_time(self, text: str, field: str) -> datetime | None:
        """What a date or datetime-local input holds, which is in the viewer's zone."""
        if not text:
            return None
        try:
            moment = datetime.fromisoformat(text)
        except ValueError:
            moment = None
        if moment is None or moment.year not in _YEARS:
            raise Invalid("This is not a valid date.", field=field)
        return moment if moment.tzinfo else moment.replace(tzinfo=self.zone)
