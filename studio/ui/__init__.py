"""The window. Qt appears only in this package."""
