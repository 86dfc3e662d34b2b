"""Deny by default, with a handler for each action. "X-Staff: NAME@WARD" shares assistants within a ward."""

from fastapi import HTTPException, Request
from langgraph_sdk import Auth

auth = Auth()


class Staff:
    def __init__(self, badge):
        self.identity, self.ward = badge.split("@")
        self.permissions = [] if self.identity.startswith("visitor") else ["write"]

    @property
    def desk(self):
        return f"{self.ward}-desk"

    def may(self, permission):
        return permission in self.permissions


@auth.authenticate
async def identify(request: Request):
    if "x-staff" not in request.headers:
        raise HTTPException(401, "Show your badge")
    return Staff(request.headers["x-staff"])


@auth.on
async def deny(ctx, value):
    return False


def own(ctx):
    return {"staff": ctx.user.identity}


@auth.on.threads
async def own_threads(ctx, value):
    return own(ctx)


@auth.on.threads.create
async def open_thread(ctx, value):
    if not ctx.user.may("write"):
        raise Auth.exceptions.HTTPException(403, "Visitors open no files")
    value.setdefault("metadata", {}).update(own(ctx), desk=ctx.user.desk)
    return own(ctx)


@auth.on.threads.create_run
async def start_run(ctx, value):
    value.setdefault("metadata", {}).update(own(ctx))
    return own(ctx)


@auth.on(resources="assistants", actions=["read", "search"])
async def wards_assistants(ctx, value):
    return {"wards": {"$contains": ctx.user.ward}}


@auth.on.assistants.create
async def make_assistant(ctx, value):
    value["metadata"].update(own(ctx), wards=[ctx.user.ward])


@auth.on(resources="assistants", actions=["update", "delete"])
async def own_assistants(ctx, value):
    return own(ctx)


@auth.on.crons
async def own_crons(ctx, value):
    value.setdefault("metadata", {}).update(own(ctx))
    return own(ctx)


@auth.on.store
async def own_items(ctx, value):
    return tuple(value["namespace"] or ())[:1] == (ctx.user.identity,)
