"""Which hosts a page asks for."""

from urllib.parse import urlsplit

# The app's content security policy may stop a stray request before the browser reports it.
REPORT_BLOCKED = "addEventListener('securitypolicyviolation', event => reportBlocked(event.blockedURI))"


def watch_hosts(page):
    """A set that fills with every host and port the page asks for from now on, blocked or not."""
    hosts = set()

    def note(url):
        if urlsplit(url).scheme not in ("data", "blob"):
            hosts.add(urlsplit(url).netloc or url)

    def note_request(request):
        note(request.url)

    page.context.on("request", note_request)
    page.on("close", lambda _: page.context.remove_listener("request", note_request))
    page.on("websocket", lambda socket: note(socket.url))
    page.expose_function("reportBlocked", note)
    page.add_init_script(REPORT_BLOCKED)
    return hosts
