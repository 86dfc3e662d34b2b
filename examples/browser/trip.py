"""A trip planner that runs in a web page. It asks three carriers at once, and pauses before a costly booking.

npm install
graphgen bundle trip.py -o trip.pyz
python -m http.server --bind 127.0.0.1      # then open the address that it prints
"""

import asyncio
import json
import operator
from collections.abc import Callable
from typing import Annotated, TypedDict

from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import END, START, StateGraph
from langgraph.types import Command, Send, interrupt

# Made-up fares, and the seconds that each carrier takes to answer.
CARRIERS = {"train": (89, 0.3), "coach": (64, 0.9), "plane": (142, 0.6)}


class Trip(TypedDict):
    city: str
    budget: int
    offers: Annotated[list[dict], operator.add]
    best: dict
    outcome: str


async def quote(carrier: str) -> dict:
    fare, delay = CARRIERS[carrier]
    await asyncio.sleep(delay)
    return {"offers": [{"by": carrier, "fare": fare}]}


def choose(trip: Trip) -> dict:
    return {"best": min(trip["offers"], key=lambda offer: offer["fare"])}


def confirm(trip: Trip) -> dict:
    agreed = interrupt(f"The best fare is {trip['best']['fare']}, and the budget is {trip['budget']}. Book it?")
    return {"outcome": "agreed" if agreed == "yes" else "declined"}


def book(trip: Trip) -> dict:
    return {"outcome": f"booked the {trip['best']['by']} to {trip['city']}"}


def against_budget(trip: Trip) -> str:
    return "within" if trip["best"]["fare"] <= trip["budget"] else "over"


builder = StateGraph(Trip)
builder.add_node(quote)
builder.add_node(choose)
builder.add_node(confirm)
builder.add_node(book)
builder.add_conditional_edges(START, lambda trip: [Send("quote", carrier) for carrier in CARRIERS], ["quote"])
builder.add_edge("quote", "choose")
builder.add_conditional_edges("choose", against_budget, {"within": "book", "over": "confirm"})
builder.add_conditional_edges("confirm", lambda trip: trip["outcome"], {"agreed": "book", "declined": END})
graph = builder.compile(checkpointer=InMemorySaver())

Show = Callable[[str, str], None]


async def plan(thread: str, city: str, budget: int, show: Show) -> str | None:
    return await _run(thread, {"city": city, "budget": budget}, show)


async def answer(thread: str, reply: str, show: Show) -> str | None:
    return await _run(thread, Command(resume=reply), show)


async def _run(thread: str, given: dict | Command, show: Show) -> str | None:
    """Show each step as it ends. Returns the question, if the run paused."""
    question = None
    async for chunk in graph.astream(given, {"configurable": {"thread_id": thread}}):
        for node, update in chunk.items():
            if node == "__interrupt__":
                question = update[0].value
            else:
                show(node, json.dumps(update, ensure_ascii=False))
    return question
