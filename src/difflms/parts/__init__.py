"""Strategies, adaptation laws, combination rules and channels: each holds its description and its step."""
