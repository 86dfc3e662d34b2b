"""Pydantic state, with values that JSON does not have."""

import datetime
import enum
import operator
from decimal import Decimal
from typing import Annotated, Literal

from langgraph.graph import START, StateGraph
from langgraph.runtime import Runtime
from langgraph.types import Command, interrupt
from pydantic import BaseModel, Field

from clinic import OPEN


class Urgency(enum.Enum):
    LOW = "low"
    HIGH = "high"


class Patient(BaseModel):
    name: str
    age: int = Field(30, ge=0)
    born: datetime.date | None = None


class File(BaseModel):
    patient: Patient | None = None
    urgency: Urgency = Urgency.LOW
    fee: Decimal = Decimal(0)
    notes: Annotated[list[str], operator.add] = []


class Shift(BaseModel):
    doctor: str = "anyone"
    limit: int = 65


def triage(state: File, runtime: Runtime[Shift]) -> Command[Literal["consent", "bill"]]:
    if state.patient.age > runtime.context.limit:
        return Command(update={"urgency": Urgency.HIGH, "notes": [runtime.context.doctor]}, goto="consent")
    return Command(update={"patient": state.patient}, goto="bill")


def consent(state: File):
    return {"notes": [interrupt({"patient": state.patient, "urgency": state.urgency})]}


async def bill(state: File, config, runtime: Runtime[Shift]):
    user = runtime.server_info.user
    if user and not user.may("write"):
        return {"notes": ["may not write"]}
    if user:
        await runtime.store.aput((user.identity, "bills"), state.patient.name, {"desk": user.desk})
    return {"fee": Decimal("12.50"), "notes": [OPEN["name"], config["configurable"].get("x-ward", "no ward")]}


builder = StateGraph(File, context_schema=Shift).add_node(triage).add_node(consent).add_node(bill)
graph = builder.add_edge(START, "triage").add_edge("consent", "bill").compile(name="Intake")
graph = graph.with_config(recursion_limit=7, tags=["clinic"])
