"""Port-forwards whose failures are told in the user's terms, and Prometheus found behind one."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import islice

from exporter.errors import UserError
from exporter.history.kubelet.missing import what_is_there
from exporter.history.kubelet.series import OWNER, USAGE
from exporter.history.prometheus import Prometheus
from exporter.history.scope import Scope
from exporter.history.selection import Selection
from exporter.httpclient import Credentials
from exporter.kube import discovery
from exporter.kube.client import Api, ApiError
from exporter.kube.discovery import PodPort
from exporter.kube.forward import Forward
from exporter.kube.lookup import ForbiddenError

_MOST_STORES = 6
_HAS_OUR_SERIES = "count(last_over_time(throttlescope_container_usage_seconds_total[15m]))"
_HAS_THE_KUBELETS = " and ".join(f"count(last_over_time({name}[15m]))" for name in (USAGE, OWNER))


@contextmanager
def forwarded(api: Api, port: PodPort, who: str) -> Iterator[str]:
    """Yields the URL. It means nothing to the user, so an error from inside names the pod in its place."""
    pod, forward = f"{port.namespace}/{port.pod}", Forward(api, port.namespace, port.pod, port.port)
    describe = f"Check it with `kubectl describe pod {port.pod} -n {port.namespace}`"
    with ExitStack() as stack:
        try:
            stack.enter_context(forward)
        except ApiError as error:
            if error.status == 403:
                raise ForbiddenError("get` and `create", "pods/portforward", port.namespace, error) from None
            raise UserError(
                f"The port-forward to {who} was refused: {error}", error.login_remedy or describe
            ) from None
        url = f"{port.scheme}://127.0.0.1:{forward.port}{port.path}"
        try:
            yield url
        except UserError as error:
            if url not in error.cause:
                raise
            if forward.failure or "port-forward" in error.remedy:
                reason = forward.failure or error.cause.rpartition(": ")[2]
                raise UserError(f"No answer came from {who}: {reason}", describe) from None
            raise UserError(error.cause.replace(url, f"pod {pod}"), error.remedy) from None


def find_prometheus(api: Api, near: str, credentials: Credentials, at: float | None, stack: ExitStack) -> str:
    """The first store with the agents' series, or else with cAdvisor's. The stack keeps its forward open."""
    failure = UserError("No Prometheus was found among the usual Services", "Pass --prometheus URL")
    # Anyone can name a Service `prometheus` in a namespace of their own, so secrets do not go everywhere.
    has_secret = credentials.token_file or credentials.headers or credentials.password_file
    ports = (
        each
        for each in discovery.stores(api, near)
        if not has_secret or each.namespace in discovery.USUAL_NAMESPACES
    )
    without_agents = None
    for port in islice(ports, _MOST_STORES):
        who = f"Prometheus in pod {port.namespace}/{port.pod}"
        try:
            with ExitStack() as attempt:
                url = attempt.enter_context(forwarded(api, port, who))
                store = Prometheus(url, credentials, at)
                if store.query(_HAS_OUR_SERIES):
                    stack.enter_context(attempt.pop_all())
                    return url
                if without_agents:
                    continue
                if store.query(_HAS_THE_KUBELETS):
                    stack.enter_context(attempt.pop_all())
                    without_agents = url
                    continue
                found, remedy = what_is_there(Scope(store, Selection(), 900))
            failure = UserError(
                f"{who} has no throttlescope series, and no other series to use instead: {found}",
                f"{remedy or 'Let it scrape the agents'}, or pass --prometheus URL",
            )
        except UserError as error:
            failure = error
    if without_agents:
        return without_agents
    raise failure
