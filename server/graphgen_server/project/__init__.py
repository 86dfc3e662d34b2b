"""The compiled project: its graphs, its auth handlers and its own app."""
