"""Conversions against the direction of lowering."""
