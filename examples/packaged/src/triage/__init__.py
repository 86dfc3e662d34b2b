"""An ordinary packaged LangGraph project. docs/wheel.md, docs/container.md and docs/uv.md ship it."""
