"""The functional API."""

from langgraph.func import entrypoint, task
from langgraph.types import StreamWriter, interrupt


@task
async def draft(topic: str) -> str:
    return f"About {topic}."


@entrypoint()
async def letter(request: dict, *, previous: int | None, writer: StreamWriter) -> entrypoint.final[dict, int]:
    parts = [await each for each in [draft(topic) for topic in request["topics"]]]
    writer("drafted")
    number = (previous or 0) + 1
    return entrypoint.final(value={"text": " ".join([*parts, interrupt("Signed by?")]), "number": number}, save=number)
