"""What every other package needs: errors, files, stored JSON, YAML, messages and secrets."""
