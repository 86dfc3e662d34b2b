"""With no token you are "admin", and see everything. "Bearer NAME.SECRET" sees only its own. Crons have no handler."""

from langgraph_sdk import Auth

auth = Auth()


@auth.authenticate
def identify(authorization, path):
    if authorization is None:
        return {"identity": "admin", "team": "staff"}
    name, secret = authorization.removeprefix("Bearer ").split(".")
    if secret == "expired":
        raise Auth.exceptions.HTTPException(401, "expired", headers={"WWW-Authenticate": "Bearer"})
    return {"identity": name, "permissions": ["shop"], "team": "customers", "note": "for the graph alone"}


@auth.on(resources=["threads", "assistants"])
async def own_things(ctx, value):
    if ctx.user.identity == "admin":
        return None
    if ctx.user.identity.startswith("reader"):
        return ctx.action in ("read", "search") and {"readers": {"$contains": ctx.user.identity}}
    value.setdefault("metadata", {})["owner"] = ctx.user.identity
    return {"owner": {"$eq": ctx.user.identity}}


@auth.on.threads.search
async def narrowed(ctx, value):
    """Some projects keep a search to its user in this way, with no filter."""
    verdict = await own_things(ctx, value)
    return None if ctx.user.identity.startswith("narrow") else verdict


@auth.on.assistants.delete
async def only_the_admin(ctx, value):
    assert ctx.user.identity == "admin", "ask the admin"


@auth.on.store
async def own_items(ctx, value):
    if ctx.user.identity.startswith("reader"):
        return {"owner": ctx.user.identity}  # a mistake
    if ctx.user.identity != "admin":
        value["namespace"] = (ctx.user.identity, *(value["namespace"] or ()))
