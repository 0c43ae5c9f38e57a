"""Users' kernel files, and the cache of their binaries."""
