"""Watching a network compute: live runs, thumbnails, run times and the first NaN."""
