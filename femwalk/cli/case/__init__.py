"""The case of `femwalk simulate`: from a file and flags to the arguments of a run."""
