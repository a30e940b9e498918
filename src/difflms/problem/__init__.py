"""Frozen, validated descriptions of a problem: Network, Model, Links and Scenario."""
