"""The vocabulary of CNTK v1."""
