"""What exists only for recipes that were written for an earlier release."""
