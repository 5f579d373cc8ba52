"""Edits that know the ops."""

from studio.rewrite.edit import Edit

__all__ = ["Edit"]
