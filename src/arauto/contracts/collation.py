"""The order of JavaScript's `localeCompare`: Unicode's root collation, for ASCII and accented Latin letters.

The full table is not in Python's library. Where the answer hangs on any other character, `compare` says so
rather than guess, since a wrong guess would sign requests that the receiver rejects.
"""

import string
import unicodedata

_ORDER = "\t\n\v\f\r _-,;:!?.'\"()[]{}@*/\\&#%`^+<=>|~$" + string.digits + string.ascii_lowercase
# Acute, grave, breve, circumflex, caron, ring, diaeresis, double acute, tilde, dot, cedilla, ogonek, macron.
_ACCENTS = "\u0301\u0300\u0306\u0302\u030c\u030a\u0308\u030b\u0303\u0307\u0327\u0328\u0304"
_AFTER_LATIN = (
    "GREEK ",
    "CYRILLIC ",
    "HEBREW ",
    "ARABIC LETTER",
    "HANGUL C",
    "HIRAGANA L",
    "KATAKANA L",
    "CJK ",
)


class UnknownOrder(Exception):
    pass


def compare(left: str, right: str) -> int:
    """Letters decide first, then accents, then case, with lower case first."""
    if left == right:
        return 0
    (letters, *ties), (other_letters, *other_ties) = _levels(left), _levels(right)
    for n in range(max(len(letters), len(other_letters))):
        one, other = letters[n : n + 1], other_letters[n : n + 1]
        if one != other:
            if difference := _rank(one) - _rank(other):
                return difference
            raise UnknownOrder
    if ties == other_ties:
        raise UnknownOrder
    return -1 if ties < other_ties else 1


def _levels(text: str) -> tuple[str, list[int], list[bool]]:
    letters, accents, cases = "", [], []
    for character in unicodedata.normalize("NFD", text):
        accents.append(_ACCENTS.find(character))
        if character not in _ACCENTS:
            letters += character.lower() if character.isascii() else character
            cases.append(character.isupper())
    return letters, accents, cases


def _rank(letter: str) -> int:
    if not letter:
        return -1
    if letter in _ORDER:
        return _ORDER.index(letter)
    if unicodedata.category(letter) in ("Lu", "Ll", "Lo") and unicodedata.name(letter, "").startswith(
        _AFTER_LATIN
    ):
        return len(_ORDER)
    raise UnknownOrder
