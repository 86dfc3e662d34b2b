import sys

from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, StateGraph
from pydantic import BaseModel


class Ticket(BaseModel):
    text: str
    team: str = ""


def choose_team(ticket: Ticket) -> str:
    return "billing" if "refund" in ticket.text.lower() else "support"


builder = StateGraph(Ticket)
builder.add_node("billing", lambda ticket: {"team": "billing"})
builder.add_node("support", lambda ticket: {"team": "support"})
builder.add_conditional_edges(START, choose_team, ["billing", "support"])
graph = builder.compile(checkpointer=InMemorySaver())


def main() -> None:
    ticket = graph.invoke({"text": " ".join(sys.argv[1:])}, {"configurable": {"thread_id": "1"}})
    print(f"Sent to {ticket['team']}")
