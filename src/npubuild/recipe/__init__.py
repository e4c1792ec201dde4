"""Turns YAML into frozen, validated recipes and settings."""
