from starlette.routing import compile_path

from graphgen_server.routes.table import _GROUPS


def routes_left_out(requests):
    """The routes that need a user, and that none of these (method, path, body) reaches."""
    routes = [
        (method, path)
        for group, entries in _GROUPS.items()
        for methods, path, _ in entries
        for method in methods.split()
        if group not in ("meta", "health")
    ]
    reached = {
        next(route for route in routes if route[0] == method and compile_path(route[1])[0].match(path))
        for method, path, _ in requests
    }
    return {" ".join(route) for route in routes if route not in reached}
