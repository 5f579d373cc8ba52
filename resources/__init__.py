"""Icons and themes, shipped as the package `studio.resources`."""
