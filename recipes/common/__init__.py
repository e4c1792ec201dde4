"""What the scripts of several recipes share."""
