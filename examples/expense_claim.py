"""An expense claim that waits for a manager. It imports from graphgen, so it needs no LangGraph, compiled or not."""

import operator
from dataclasses import dataclass, field
from typing import Annotated, Literal

from graphgen import END, START, Command, InMemorySaver, StateGraph, interrupt

LIMIT = 100


@dataclass
class Claim:
    purpose: str
    euros: int
    history: Annotated[list[str], operator.add] = field(default_factory=list)


def needs_approval(claim: Claim) -> Literal["review", "pay"]:
    return "review" if claim.euros > LIMIT else "pay"


def review(claim: Claim) -> Command[Literal["pay", "__end__"]]:
    if interrupt(f"Approve {claim.euros} EUR for {claim.purpose}?"):
        return Command(update={"history": ["approved"]}, goto="pay")
    return Command(update={"history": ["rejected"]}, goto=END)


def pay(claim: Claim):
    return {"history": [f"paid {claim.euros} EUR"]}


builder = StateGraph(Claim)
builder.add_node(review)
builder.add_node(pay)
builder.add_conditional_edges(START, needs_approval)
builder.add_edge("pay", END)
graph = builder.compile(checkpointer=InMemorySaver())

if __name__ == "__main__":
    for purpose, euros in (("a taxi", 35), ("a conference", 900)):
        thread = {"configurable": {"thread_id": purpose}}
        result = graph.invoke({"purpose": purpose, "euros": euros}, thread)
        for question in result.get("__interrupt__", ()):
            print(question.value, "yes")
            result = graph.invoke(Command(resume=True), thread)
        print(f"{purpose}: {', '.join(result['history'])}")
