"""All that needs langchain-core. A program that does not use it never imports this package."""

MESSAGE_EVENTS = "__pregel_stream_messages_v2"  # in `configurable`: stream protocol events, not tokens
