"""Turning values into the bytes that savers and caches keep, and back."""
