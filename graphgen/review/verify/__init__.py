"""Verify: run one script on LangGraph and on the compiled output, and find the first thing that differs."""
