"""The value types of `types`, grouped so that a program loads only the ones that it names."""
