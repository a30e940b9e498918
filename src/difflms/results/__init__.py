"""Frozen result types and mergeable statistics."""
