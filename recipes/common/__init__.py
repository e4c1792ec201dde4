"""Holds the code that the scripts of several recipes share."""
