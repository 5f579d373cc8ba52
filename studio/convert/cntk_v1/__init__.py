"""Rewrites a CNTK v2 network in the v1 ops that CNTK 2.7 reads back correctly."""

from studio.convert.cntk_v1.rules import V1Rules

__all__ = ["V1Rules"]
