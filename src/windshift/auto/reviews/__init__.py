"""The incidents that come from the metrics: requirements, expected falls and model versions.

They are looked into at fixed counts of rows and labels, under any method.
"""
