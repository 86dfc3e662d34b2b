"""functional: an entrypoint that calls 10 tasks in turn and then 40 at once, on a saved thread."""

from langgraph.checkpoint.memory import InMemorySaver
from langgraph.func import entrypoint, task

saver = InMemorySaver()


@task
def refine(n):
    return n * 3 % 101


@task
def score(n, weight):
    return n * weight


@entrypoint(checkpointer=saver)
def review(n):
    for _ in range(10):
        n = refine(n).result()
    scores = [score(n, weight) for weight in range(40)]
    return sum(each.result() for each in scores)


def run():
    saver.delete_thread("1")
    return review.invoke(7, {"configurable": {"thread_id": "1"}})
