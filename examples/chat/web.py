"""The chat page, served beside the API. Run `graphgen serve` in this folder, and open http://127.0.0.1:2024."""

from pathlib import Path

from starlette.applications import Starlette
from starlette.responses import Response
from starlette.routing import Route

HERE = Path(__file__).parent
HEADERS = {"Content-Security-Policy": "default-src 'self'; style-src 'unsafe-inline'; img-src data:"}

# Read on import, which is how the compiler learns that the output needs these files.
PAGE = (HERE / "index.html").read_bytes()
SCRIPT = (HERE / "chat.js").read_bytes()


async def page(request):
    return Response(PAGE, media_type="text/html", headers=HEADERS)


async def script(request):
    return Response(SCRIPT, media_type="text/javascript")


app = Starlette(routes=[Route("/", page), Route("/chat.js", script)])
