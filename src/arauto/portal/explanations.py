"""Why an attempt failed, and what to do about it, for someone who is not a programmer."""

from datetime import datetime
from typing import NamedTuple

from arauto import views
from arauto.portal.wording import N_, Wording


class Explanation(NamedTuple):
    cause: str
    advice: str


_OURS = Explanation(
    N_("The request could not leave our side"),
    N_("Nothing is wrong with your server. If this goes on, contact support."),
)
_SLOW = N_("The server is down, overloaded or too slow. Have it answer at once and do the work afterwards.")
_RENEW = N_("Ask whoever runs the server to renew its HTTPS certificate.")
_BY_CODE = {
    "redirect": Explanation(
        N_("It redirects to {detail}"), N_("Redirects are not followed. Register that address instead.")
    ),
    "timeout": Explanation(N_("No answer in {detail}"), _SLOW),
    "dns": Explanation(
        N_("The name {detail} was not found"),
        N_("Check the URL for a typing mistake, and that the domain has not expired."),
    ),
    "blocked": Explanation(
        N_("This address is not allowed"),
        N_("Webhooks go only to public https addresses. Register one that can be reached from the internet."),
    ),
    "refused": Explanation(
        N_("The server refused the connection"),
        N_("Nothing is listening at that address. Check that the system is running and the port is right."),
    ),
    "connection": Explanation(
        N_("The connection failed or was cut"),
        N_("Check that the server is running and that no firewall is blocking the request."),
    ),
    "certificate_expired": Explanation(N_("The certificate has expired"), _RENEW),
    "certificate_untrusted": Explanation(
        N_("The certificate is not trusted"),
        N_("It may be self-signed or incomplete. Install one from a public authority, with its full chain."),
    ),
    "certificate_name": Explanation(
        N_("The certificate is not for {detail}"),
        N_("Check the URL, or install a certificate that covers this name."),
    ),
    "tls": Explanation(
        N_("A secure connection could not be made"),
        N_("The server must offer HTTPS on that port, with TLS 1.2 or later."),
    ),
    "client_certificate": Explanation(
        N_("The server did not get a client certificate that it accepts"),
        N_("Check this endpoint's client certificate with whoever runs the server."),
    ),
    "oauth": Explanation(
        N_("Signing in with OAuth failed ({detail})"),
        N_("Check this endpoint's token URL, client id and client secret."),
    ),
    "protocol": Explanation(
        N_("The answer could not be understood"), N_("Check that the URL and its port lead to a web server.")
    ),
    "request": Explanation(
        N_("The request could not be put together"), N_("Check this endpoint's headers, or contact support.")
    ),
    "proxy": Explanation(
        N_("Our network could not reach the server"),
        N_("Check that the server is running. If it is, contact support."),
    ),
    "resources": _OURS,
}
_BY_STATUS = {
    (401, 403): Explanation(
        N_("The server denied access (HTTP {status})"),
        N_("Check that it has the current signing secret, and any password or header that it expects."),
    ),
    (404, 410): Explanation(
        N_("The address does not exist on that server (HTTP {status})"),
        N_("Check the URL. If it came from another tool, the webhook may have been turned off there."),
    ),
    (405,): Explanation(
        N_("The address does not accept POST requests (HTTP {status})"),
        N_("This may be an ordinary page. Ask for the address that receives webhooks."),
    ),
    (413,): Explanation(
        N_("The server found the event too large (HTTP {status})"),
        N_("Ask whoever runs the server to raise its limit on the size of a request."),
    ),
    (429,): Explanation(
        N_("The server asked for fewer requests (HTTP {status})"),
        N_("Set a rate limit in this endpoint's advanced settings, or raise the server's own limit."),
    ),
    (408, 502, 503, 504): Explanation(
        N_("The server is unavailable (HTTP {status})"),
        N_("It may be down or restarting. If this goes on, tell whoever runs it."),
    ),
    range(500, 1000): Explanation(
        N_("The server had an error (HTTP {status})"),
        N_("The request arrived, but handling it failed. Show the response to whoever runs the server."),
    ),
    range(1000): Explanation(
        N_("The server did not accept the event (HTTP {status})"),
        N_("Only an answer from 200 to 299 counts as delivered. The response may say what was wrong."),
    ),
}


def explain(words: Wording, attempt: views.Attempt | views.Trial) -> Explanation:
    code, status, detail = attempt.error_code, attempt.status_code, attempt.error_detail or "?"
    found = _BY_CODE.get(code or "", _OURS)
    if code == "status":
        found = next(each for statuses, each in _BY_STATUS.items() if (status or 0) in statuses)
    elif code == "timeout" and detail.isdecimal():
        detail = words.duration(int(detail))
    elif code == "certificate_expired" and detail[:4].isdecimal():
        found = found._replace(cause=N_("The certificate expired on {detail}"))
        detail = words.time(datetime.fromisoformat(detail).replace(tzinfo=words.zone), "date")
    return Explanation(words.gettext(found.cause, status=status, detail=detail), words.gettext(found.advice))
