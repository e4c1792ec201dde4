"""YAML to frozen, validated recipes and settings."""
