"""Find the columns that split a campaign's day, such as its ad group or device."""

from collections.abc import Collection, Sequence

from mihari.sources.spellings import DIMENSIONS, spelling_key

# More would make the search for a segment slow, and its result less sure.
_MOST_RECOGNISED = 6


def dimension_name(title: str) -> str:
    """Return the plain name of a known dimension, or else the title as it is.

    >>> dimension_name("Ad set name"), dimension_name("デバイス"), dimension_name("Store")
    ('ad_group', 'device', 'Store')
    """
    key = spelling_key(title)
    known = (name for name, titles in DIMENSIONS.items() if key in map(spelling_key, titles))
    return next(known, title)


def find_dimensions(
    header: Sequence[str], wanted: Sequence[str] | None, taken: Collection[int] = ()
) -> dict[str, int]:
    """Give the position of each `wanted` dimension that a header has, or of each known one."""
    keys = [spelling_key(title) for title in header]
    found = {}
    for title in DIMENSIONS if wanted is None else wanted:
        name = dimension_name(title)
        own = () if wanted is None else (title,)
        spellings = map(spelling_key, (*own, *DIMENSIONS.get(name, ())))
        at = next((keys.index(key) for key in spellings if key in keys), None)
        if at is not None and at not in taken:
            found[name] = at
    return dict(list(found.items())[:_MOST_RECOGNISED])
