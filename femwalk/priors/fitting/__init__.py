"""From rows of data to a posterior."""
