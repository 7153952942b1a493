"""The web server of the viewer, which listens only where it is told to."""

from __future__ import annotations

import contextlib
import errno
import ipaddress
import socket
import warnings
from collections.abc import Iterator

import viser

from unilab.errors import ConfigError, UnilabWarning

LOOPBACK = "127.0.0.1"
_PORTS_TRIED = 100


class _Server(viser.ViserServer):
    def request_share_url(self, verbose: bool = True) -> None:
        """Refuses. Any page could otherwise have viser open a public tunnel to this server."""


@contextlib.contextmanager
def serving(host: str, port: int, title: str) -> Iterator[tuple[viser.ViserServer, str]]:
    """A server on the first free port from `port` on, and its address."""
    try:
        address = ipaddress.ip_address(LOOPBACK if host.lower() == "localhost" else host)
    except ValueError:
        raise ConfigError(
            f"--host must be an IP address of this machine, such as {LOOPBACK}, not '{host}'."
        ) from None
    free = _free_port(address, port)
    if not address.is_loopback:
        warnings.warn(
            f"The viewer has no password, so anyone who can reach {address} can watch and steer.",
            UnilabWarning,
            stacklevel=3,
        )
    server = _Server(host=str(address), port=free, label=title, verbose=False)
    try:
        server.gui.configure_theme(show_share_button=False, show_logo=False)
        server.gui.main_panel.dock_right()
        name = f"[{address}]" if address.version == 6 else address
        yield server, f"http://{name}:{server.get_port()}"
    finally:
        server.stop()


def _free_port(address: ipaddress.IPv4Address | ipaddress.IPv6Address, first: int) -> int:
    """Viser would search too, but it waits for ever if the search fails."""
    family = socket.AF_INET6 if address.version == 6 else socket.AF_INET
    for port in range(first, min(first + _PORTS_TRIED, 2**16)):
        try:
            socket.create_server((str(address), port), family=family).close()
        except OSError as error:
            if error.errno != errno.EADDRINUSE:
                raise ConfigError(
                    f"Cannot listen on {address}, port {port}: {error.strerror}. Choose another"
                    " --host or --port."
                ) from None
        else:
            if port != first:
                message = f"Port {first} is in use, so the viewer takes {port}."
                warnings.warn(message, UnilabWarning, stacklevel=4)
            return port
    raise ConfigError(f"Port {first} and those after it are in use. Choose another --port.")
