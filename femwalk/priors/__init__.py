"""Matérn fields and their posteriors."""
