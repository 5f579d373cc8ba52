"""The ops of each vocabulary."""
