"""Unique names."""

from collections.abc import Container


def unique_name(wanted: str, taken: Container[str], first_number: int = 2) -> str:
    """The wanted name if it is free, else that name with a number."""
    name, number = wanted, first_number
    while name in taken:
        name, number = f"{wanted}_{number}", number + 1
    return name
