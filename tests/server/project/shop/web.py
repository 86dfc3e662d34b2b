from contextlib import asynccontextmanager

from fastapi import FastAPI, Request
from langgraph_sdk import get_client


def embed(texts):
    return [[text.count("cat") + 0.01, text.count("dog") + 0.01] for text in texts]


@asynccontextmanager
async def lifespan(app):
    yield {
        "graphs": len(await get_client(api_key=None).assistants.search(limit=100, metadata={"created_by": "system"}))
    }


app = FastAPI(lifespan=lifespan)


@app.middleware("http")
async def sign(request, call_next):
    response = await call_next(request)
    response.headers["X-Shop"] = "open"
    return response


@app.get("/about")
def about(request: Request):
    return {"graphs": request.state.graphs, "user": request.scope.get("user", {}).get("identity")}


@app.get("/info")
def own_info():
    return {"own": True}


@app.post("/hook")
async def hook(request: Request):
    run = await request.json()
    await get_client(api_key=None).store.put_item(["hooks"], run["run_id"], {"status": run["status"]})
