"""What is particular to IR v1-v7."""
