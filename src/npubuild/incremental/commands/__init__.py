"""Intercepts the build script's commands, and caches or replays them."""
