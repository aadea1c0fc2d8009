"""Fitting on one period of production data, and predicting the next."""
