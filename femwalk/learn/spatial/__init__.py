"""Estimators with a Matérn field."""
