"""Match the words of a search against text columns, alike on every database."""

from collections.abc import Iterable
from typing import Any

from sqlalchemy import ColumnElement, Unicode, func, or_

# SQLite's parser takes only so many nested calls.
_MOST_LETTERS = 20


def words_of(text: str) -> list[str]:
    """Split a search into its distinct words."""
    return list(dict.fromkeys(text.split()))


def mentions(columns: Iterable[ColumnElement[Any]], word: str) -> ColumnElement[bool]:
    """Select the rows that have a word in any of the columns, in upper or lower case."""
    return or_(*(_contains(column, word) for column in columns))


def _contains(column: ColumnElement[Any], word: str) -> ColumnElement[bool]:
    """SQLite lowers ASCII alone, so the word's other letters are lowered one by one."""
    as_typed = column.icontains(word, autoescape=True)
    letters = sorted({one for one in word.lower() if not one.isascii() and one != one.upper()})
    if not letters:
        return as_typed
    lowered: ColumnElement[str] = func.lower(column, type_=Unicode)
    for letter in letters[:_MOST_LETTERS]:
        lowered = func.replace(lowered, letter.upper(), letter, type_=Unicode)
    return as_typed | lowered.contains(word.lower(), autoescape=True)
