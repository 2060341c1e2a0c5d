"""Which columns the values of a merge mention."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Mapping
from typing import Any, NamedTuple

from rowsmith import _native
from rowsmith.errors import InvalidInputError, UnsupportedError

_QUALIFIED = re.compile(r"\b(s|source|t|target)\.(\w+)", re.IGNORECASE)


class _Mention(NamedTuple):
    side: str
    """`Source`, `Target`, or `Column` for either."""
    name: str


def destinations(merge: Mapping[str, Any], name: str) -> set[str | None]:
    """The table's columns that the source's column `name` is a key for or is copied to, and None
    if a value is computed from it. One that is used in no such way is taken for its namesake."""
    found = {key["target"] for key in merge["keys"] if key["source"] == name}
    for clause in merge["matched"] + merge["not_matched"]:
        match clause["action"]:
            case "UpdateAll" | "InsertAll":
                found.add(name)
            case {"Update": values} | {"Insert": values}:
                found.update(_fed_by(name, values))
            case {"InsertRow": values}:
                found.update(_fed_by(name, [(None, value) for value in values]))
    return found or {name}


def _fed_by(name: str, values: list[Any]) -> Iterator[str | None]:
    for column, value in values:
        if value in ({"Source": name}, {"Column": name}):
            yield column
        elif any(each.name == name and each.side != "Target" for each in _mentions(value)):
            yield None


def refuse_sql(
    texts: Mapping[str, list[str]], source: Collection[str], target: Collection[str]
) -> None:
    """Refuses a string that reads as SQL over the columns of `source` and `target`."""
    known = {"Source": {*source}, "Target": {*target, "_ROW_ID"}}
    known["Column"] = known["Source"] | known["Target"]
    for column, values in texts.items():
        for text in values:
            is_column = text[2:] in known[_side(text)] and text.startswith(("s.", "t."))
            if not is_column and _reads_as_sql(text, known):
                raise InvalidInputError(
                    f"column `{column}`: {text!r} reads as SQL; give sql({text!r}) for the "
                    f"expression, or lit({text!r}) for the text"
                )


def claimed_by(texts: Mapping[str, list[str]]) -> list[str]:
    """The names that `texts` qualify as the source's, for a source whose columns are not known."""
    qualified = _QUALIFIED.findall("\n".join(text for each in texts.values() for text in each))
    return [name for qualifier, name in qualified if _side(qualifier) == "Source"]


def _reads_as_sql(text: str, known: Mapping[str, set[str]]) -> bool:
    try:
        expression = _native.parse_expression(text)
    except InvalidInputError:
        return False
    except UnsupportedError:
        qualified = _QUALIFIED.findall(text)
        return any(name in known[_side(qualifier)] for qualifier, name in qualified)
    if "Column" in expression:
        return expression["Column"] in known["Column"]

    # Such as `name.txt` or `[label]`, which are far more often text.
    is_part = expression.get("Call", [None])[0] in ("struct_extract", "[]", "list_value")

    def exists(mention: _Mention) -> bool:
        return mention.name.lower() in map(str.lower, known[mention.side])

    mentions = list(_mentions(expression))
    # Words such as `id-card` parse too, so one known name counts only with its qualifier.
    is_qualified = any(each.side != "Column" and exists(each) for each in mentions)
    return is_qualified or (not is_part and bool(mentions) and all(map(exists, mentions)))


def _side(qualifier: str) -> str:
    return "Source" if qualifier.startswith(("s", "S")) else "Target"


def _mentions(expression: Any) -> Iterator[_Mention]:
    if isinstance(expression, dict):
        for key, inner in expression.items():
            if key in ("Source", "Target", "Column"):
                yield _Mention(key, inner)
            else:
                yield from _mentions(inner)
    elif isinstance(expression, list):
        for inner in expression:
            yield from _mentions(inner)
