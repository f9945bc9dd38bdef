"""Precision, compilation and sharding: where and how arrays are computed."""
