"""What a browser may do with the page: apply its one style sheet, and nothing else."""

import base64
import hashlib
from functools import cache
from importlib.resources import files


@cache
def style_sheet() -> str:
    return (files(__package__) / "templates" / "page.css").read_text(encoding="utf-8")


def content_security_policy() -> str:
    digest = base64.b64encode(hashlib.sha256(style_sheet().encode()).digest()).decode()
    return (
        f"default-src 'none'; style-src 'sha256-{digest}'; img-src data:; "
        "base-uri 'none'; form-action 'none'"
    )


def response_headers() -> dict[str, str]:
    return {
        "Content-Security-Policy": f"{content_security_policy()}; frame-ancestors 'none'",
        "Cache-Control": "no-store",
        "Referrer-Policy": "no-referrer",
        "Cross-Origin-Resource-Policy": "same-origin",
    }
