"""What a request must show before the server looks at it."""

import re
import secrets

from starlette.datastructures import Headers, MutableHeaders, QueryParams
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

MAX_BYTES = 4_000_000
_OWN_HOST = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:\d{1,5})?", re.IGNORECASE)
"""On any port, since an SSH tunnel may end on another."""
_HEADERS = {
    "Cache-Control": "no-store",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
}


def guarded(app: ASGIApp, token: str) -> ASGIApp:
    """The token travels in the address, because a cookie would go to every other port of this machine too."""

    async def guard(scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        if scope["type"] == "lifespan":
            return await app(scope, receive, send)
        refusal = _refusal(Headers(scope=scope), QueryParams(scope["query_string"]).get("token", ""), token)
        answer = JSONResponse({"message": refusal[1]}, refusal[0]) if refusal else app
        await answer(scope, receive, send_with_headers)

    return guard


def _refusal(headers: Headers, shown: str, token: str) -> tuple[int, str] | None:
    host = headers.get("host", "")
    if not _OWN_HOST.fullmatch(host) or headers.get("origin", f"http://{host}") != f"http://{host}":
        return 403, "This server answers only its own page, at 127.0.0.1 or localhost."
    if not secrets.compare_digest(shown.encode(), token.encode()):
        return 403, "The token is missing or old. Open the address that `sonofetal review` printed."
    if "transfer-encoding" in headers:
        return 411, "The request must state its length."
    if int(headers.get("content-length", 0)) > MAX_BYTES:
        return 413, f"The request is over the limit of {MAX_BYTES // 10**6} MB."
    return None
