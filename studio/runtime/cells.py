"""Numbers as spreadsheets write them in cells."""

import re

_SPELLINGS = str.maketrans({"\u2212": "-"} | dict.fromkeys("\xa0\u202f\u2009\u2019'", " "))
_FULL_WIDTH = {code + 0xFEE0: code for code in range(ord("!"), ord("~") + 1)}
_ACCOUNTING_MINUS = re.compile(r"\(([\d., ]+)\)|([\d., ]+)-")
_SPECIAL = re.compile(r"[+-]?(nan|inf|infinity)", re.IGNORECASE)
_FORMS = {
    mark: re.compile(
        rf"[+-]?((\d+|[1-9]\d{{0,2}}([{group} ]\d{{3}})+)([{mark}]\d*)?|[{mark}]\d+)"
        r"([eE][+-]?\d+)? ?%?"
    )
    for mark, group in (".,", ",.")
}
_TRUTHS = {"true": 1, "false": 0}
_MISSING = re.compile(r"#[A-Z/0]+[!?]?|n/?a|null|none|[-–—?.]+", re.IGNORECASE)
_DAMAGED = re.compile(r"\W*\d[\W\d]*([^\W\d][\W\d]*){0,3}")


def readings(cell: str) -> dict[str, int | float]:
    """The cell's value with each decimal mark that makes it a number."""
    text = cell.translate(_SPELLINGS).translate(_FULL_WIDTH).strip()
    if negative := _ACCOUNTING_MINUS.fullmatch(text):
        text = f"-{(negative[1] or negative[2]).strip()}"
    if _SPECIAL.fullmatch(text):
        return dict.fromkeys(_FORMS, float(text))
    if text.lower() in _TRUTHS:
        return dict.fromkeys(_FORMS, _TRUTHS[text.lower()])
    return {mark: _value(text, mark) for mark, form in _FORMS.items() if form.fullmatch(text)}


def is_heading(cell: str) -> bool:
    """False for a number, and for what is likelier a mistyped or missing one."""
    return not (readings(cell) or _MISSING.fullmatch(cell) or _DAMAGED.fullmatch(cell))


def _value(text: str, mark: str) -> int | float:
    group = "," if mark == "." else "."
    plain = text.replace(group, "").replace(" ", "").replace(mark, ".")
    if plain.endswith("%"):
        return float(plain[:-1]) / 100
    # Ids above 2**53 would be rounded as floats.
    if len(plain) <= 20 and plain.lstrip("+-").isdigit() and abs(int(plain)) < 2**63:
        return int(plain)
    return float(plain)
