"""All that needs langchain-core. A program that does not use it never imports this package."""
