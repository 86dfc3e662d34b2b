import os
from contextlib import asynccontextmanager

from fastapi import APIRouter, BackgroundTasks, FastAPI, Request
from fastapi.middleware.cors import CORSMiddleware
from fastapi.middleware.gzip import GZipMiddleware
from langgraph_sdk import get_client
from pydantic import BaseModel
from starlette.middleware.base import BaseHTTPMiddleware

from clinic import OPEN


@asynccontextmanager
async def lifespan(app):
    OPEN["name"] = app.state.name = os.environ["CLINIC_NAME"]
    yield


class Stamp(BaseHTTPMiddleware):
    async def dispatch(self, request, call_next):
        response = await call_next(request)
        response.headers["X-Clinic"] = request.app.state.name
        return response


class Walkin(BaseModel):
    name: str


desk = APIRouter(prefix="/desk")


@desk.post("/walkin")
async def walk_in(body: Walkin, request: Request, later: BackgroundTasks):
    later.add_task(OPEN.__setitem__, "last", body.name)
    return await get_client(api_key=None).runs.wait(None, "intake", input={"patient": {"name": body.name}})


app = FastAPI(lifespan=lifespan)
app.include_router(desk)
app.add_middleware(Stamp)
app.add_middleware(GZipMiddleware, minimum_size=10)
app.add_middleware(CORSMiddleware, allow_origins=["http://localhost:3000"], allow_methods=["*"], allow_headers=["*"])
