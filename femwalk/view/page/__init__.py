"""The Matplotlib page round the panels."""
