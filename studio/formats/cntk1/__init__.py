"""CNTK v1 files."""
