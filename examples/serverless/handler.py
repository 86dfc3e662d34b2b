"""An expense claim that waits for a manager's decision, as a serverless function. No process lives in between.

    graphgen bundle handler.py -o handler.pyz
    export STATE_DB=claims.sqlite
    python handler.pyz '{"claim": "c1", "items": [{"what": "train", "cost": 80}, {"what": "hotel", "cost": 340}]}'
    python handler.pyz '{"claim": "c1", "approved": true}'

A platform imports `handler.handler` from the same archive. STATE_DB must be on storage that outlasts an instance.
"""

import json
import operator
import os
import sys
from typing import Annotated, TypedDict

from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import END, START, StateGraph
from langgraph.types import Command, Send, interrupt

ITEM_LIMIT = 200


class Claim(TypedDict):
    items: list[dict]
    concerns: Annotated[list[str], operator.add]
    status: str


def check_each(claim: Claim) -> list[Send]:
    return [Send("check", item) for item in claim["items"]]


def check(item: dict) -> dict:
    return {"concerns": [f"{item['what']} costs over {ITEM_LIMIT}"] if item["cost"] > ITEM_LIMIT else []}


def assess(claim: Claim) -> dict:
    return {"status": "waiting" if claim["concerns"] else "approved"}


def ask_manager(claim: Claim) -> dict:
    decision = interrupt({"concerns": claim["concerns"]})
    return {"status": "approved" if decision["approved"] else "rejected"}


def pay(claim: Claim) -> dict:
    return {"status": f"paid {sum(item['cost'] for item in claim['items'])}"}


builder = StateGraph(Claim)
builder.add_node(check)
builder.add_node(assess)
builder.add_node(ask_manager)
builder.add_node(pay)
builder.add_conditional_edges(START, check_each, ["check"])
builder.add_edge("check", "assess")
builder.add_conditional_edges("assess", lambda claim: claim["status"], {"waiting": "ask_manager", "approved": "pay"})
builder.add_conditional_edges("ask_manager", lambda claim: claim["status"], {"approved": "pay", "rejected": END})


def handler(event: dict, context: object = None) -> dict:
    """Start a claim, or decide one that waits. A platform may deliver an event twice, so a repeat changes nothing."""
    config = {"configurable": {"thread_id": event["claim"]}}
    with SqliteSaver.from_conn_string(os.environ["STATE_DB"]) as saver:
        graph = builder.compile(checkpointer=saver)
        saved = graph.get_state(config)
        if not saved.values:
            if not event.get("items"):
                return {"error": f"there is no claim {event['claim']}, and the event has no items to start one"}
            graph.invoke({"items": event["items"]}, config, durability="sync")
        elif saved.interrupts and "approved" in event:
            graph.invoke(Command(resume={"approved": event["approved"]}), config, durability="sync")
        elif saved.next and not saved.interrupts:  # an earlier instance was stopped midway
            graph.invoke(None, config, durability="sync")
        saved = graph.get_state(config)
    return {"status": saved.values["status"], "questions": [pause.value for pause in saved.interrupts]}


if __name__ == "__main__":
    print(json.dumps(handler(json.loads(sys.argv[1]))))
