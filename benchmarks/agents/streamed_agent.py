"""`create_agent` on ChatOpenAI, streaming its tokens under asyncio. A turn is two model calls and a tool call."""

import asyncio

from langchain.agents import create_agent
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver


def departures(station: str, count: int = 2) -> list[str]:
    """List the next trains from a station."""
    return [f"{station} 10:{minute}5" for minute in range(count)]


agent = create_agent(ChatOpenAI(model="gpt-4o-mini"), [departures], checkpointer=InMemorySaver())
loop = asyncio.new_event_loop()


async def stream(thread, text):
    tokens = agent.astream(
        {"messages": [("user", text)]}, {"configurable": {"thread_id": thread}}, stream_mode="messages"
    )
    return "".join([token.text async for token, _ in tokens])


def turn(thread, text):
    return loop.run_until_complete(stream(thread, text))
