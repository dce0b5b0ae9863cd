"""Estimators, behind scikit-learn's conventions."""
