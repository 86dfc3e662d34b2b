"""Where a webhook may go. A client chooses the URL, so nothing is allowed unless the project says so."""

import os
import re

import httpx

from graphgen_server.addresses import as_address, is_loopback
from graphgen_server.errors import Refusal, StartupError, invalid
from graphgen_server.project.manifest import Served


class WebhookPolicy:
    def __init__(self, served: Served) -> None:
        self.rules, self.is_disabled = served.webhooks.url, served.http.disable_webhooks
        self.prefix = served.webhooks.env_prefix
        template = re.compile(r"\$\{\{\s*env\.(\w+)\s*\}\}")
        self.headers = {name: template.sub(self._variable, value) for name, value in served.webhooks.headers.items()}

    def _variable(self, match: re.Match[str]) -> str:
        if not match[1].startswith(self.prefix) or match[1] not in os.environ:
            raise StartupError(
                f"`webhooks.headers` needs {match[1]} to be set, and its name to begin with {self.prefix}."
            )
        return os.environ[match[1]]

    def check(self, given: str) -> httpx.URL:
        rules = self.rules
        if self.is_disabled:
            raise _refused("the project has set `http.disable_webhooks`")
        if len(given) > rules.max_url_length:
            raise _refused(f"it is longer than {rules.max_url_length} characters")
        try:
            url = httpx.URL(given)
            host = url.raw_host.decode("ascii")
        except (httpx.InvalidURL, ValueError) as error:
            raise _refused(f"it is not a URL ({error})") from None
        is_own_path = given.startswith("/") and not host
        if not is_own_path:
            port = url.port or (443 if url.scheme == "https" else 80)
            if url.scheme not in (("https",) if rules.require_https else ("http", "https")) or not host:
                raise _refused("it must begin with https://" + ("" if rules.require_https else " or http://"))
            if url.userinfo:
                raise _refused("it holds a user or a password, which belong in `webhooks.headers`")
            if not 0 < port < 2**16 or (rules.allowed_ports and port not in rules.allowed_ports):
                raise _refused(f"port {port} is not in `webhooks.url.allowed_ports`")
        if is_own_path or is_loopback(host):
            if rules.disable_loopback:
                raise _refused("it leads to this machine, and `webhooks.url.disable_loopback` is not false")
        elif not any(_covers(pattern.lower(), host) for pattern in rules.allowed_domains or ()):
            raise _refused(f"{host} is not in `webhooks.url.allowed_domains`")
        elif as_address(host):
            self.check_address(host, host)
        return url

    def check_address(self, host: str, resolved: str) -> None:
        """An allowed name may still lead inside the network."""
        address = as_address(resolved)
        if address is None or address.is_link_local or address.is_multicast or address.is_unspecified:
            is_allowed = False
        elif address.is_loopback or is_loopback(host):
            is_allowed = address.is_loopback and not self.rules.disable_loopback
        else:
            is_listed = resolved in (self.rules.allowed_domains or ())
            is_allowed = address.is_global or is_listed or not self.rules.disable_private_ips
        if not is_allowed:
            raise _refused(f"{host} is at {resolved}, which is not public. See `webhooks.url.disable_private_ips`")


def _covers(pattern: str, host: str) -> bool:
    return pattern in (host, "*") or (pattern.startswith("*.") and host.endswith(pattern[1:]))


def _refused(why: str) -> Refusal:
    return invalid(f"The webhook is not allowed: {why}.")
