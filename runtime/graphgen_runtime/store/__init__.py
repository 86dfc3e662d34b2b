"""Stores: memory that threads share."""
