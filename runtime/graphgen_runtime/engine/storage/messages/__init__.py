"""LangChain's four everyday messages, which a chat thread saves and loads in full on every turn."""
