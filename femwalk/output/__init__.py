"""Results as folders, reports and scenes. Nothing here solves."""
