"""CNTK v2 files."""
