"""A stand-in for a whole cluster's API server on loopback: objects of any kind, rights and port-forwards."""

import asyncio
import json
import re
import threading
from contextlib import suppress

import pytest
from aiohttp import web

from tests.support.certificates import loopback_tls
from tests.support.pods import container, pod

_PATH = re.compile(
    r"/(?:api/v1|apis/[^/]+/[^/]+)(?:/namespaces/(?P<namespace>[^/]+))?"
    r"/(?P<plural>[^/]+)(?:/(?P<name>[^/]+))?(?:/(?P<part>portforward))?"
)


class Cluster:
    def __init__(self, folder, tls=None, trust=None):
        self.objects = []
        self.ports = {}  # by a pod's name: the loopback port that stands for it, or a status to refuse with
        self.allows = lambda resource, namespace: True
        self.served = ["pods", "pods/resize"]
        self.groups = set()  # that discovery lists
        self.requests = []
        self.refusals = []  # for the next requests: a status and its headers
        self.pings = 0
        self.open_tunnels = self.most_tunnels = 0
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        self.port = self._run(self._start(tls))
        self.server = f"{'https' if tls else 'http'}://127.0.0.1:{self.port}"
        self._reached_by = {"server": self.server, **(trust or {})}
        self.kubeconfig = folder / "cluster.kubeconfig"
        self.write_kubeconfig()

    def write_kubeconfig(self, namespace="shop", cluster=None, user=None):
        config = {
            "current-context": "test",
            "contexts": [{"name": "test", "context": {"cluster": "c", "user": "u", "namespace": namespace}}],
            "clusters": [{"name": "c", "cluster": self._reached_by | (cluster or {})}],
            "users": [{"name": "u", "user": user or {"token": "secret-token"}}],
        }
        self.kubeconfig.write_text(json.dumps(config))
        return str(self.kubeconfig)

    def put(self, *objects):
        """An object takes the place of one with its kind and name."""
        new = {_key(each) for each in objects}
        self.objects = [each for each in self.objects if _key(each) not in new] + list(objects)

    def stop(self):
        self._run(self._runner.cleanup())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def _run(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result()

    async def _start(self, tls):
        self._runner = web.ServerRunner(web.Server(self._answer), shutdown_timeout=0.1)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0, ssl_context=tls).start()
        return self._runner.addresses[0][1]

    async def _answer(self, request):
        self.requests.append(request)
        assert request.method == "GET", "nothing may change a cluster"
        if self.refusals:
            status, headers = self.refusals.pop(0)
            return web.Response(status=status, headers=headers)
        if request.path == "/api/v1":
            return web.json_response({"resources": [{"name": name} for name in self.served]})
        if request.path.rpartition("/")[0].removeprefix("/apis/") in self.groups:
            return web.json_response({"resources": []})
        if not (path := _PATH.fullmatch(request.path)):
            return _status(404, "the server could not find the requested resource")
        resource = "/".join(filter(None, (path["plural"], path["part"])))
        if not self.allows(resource, path["namespace"]):
            return _status(403, f'{resource} is forbidden: User "dev" cannot get resource "{resource}"')
        if path["part"]:
            return await self._forward(request, self.ports.get(path["name"], 404))
        found = [
            each
            for each in self.objects
            if _key(each)[0] == path["plural"]
            and path["namespace"] in (None, _key(each)[1])
            and path["name"] in (None, _key(each)[2])
            and _selected(each, request.query)
        ]
        if path["name"]:
            return web.json_response(found[0]) if found else _status(404, "not found")
        start = int(request.query.get("continue", 0))
        end = start + int(request.query.get("limit", len(found)))
        more = {"continue": str(end)} if found[end:] else {}
        return web.json_response({"metadata": {"resourceVersion": "1"} | more, "items": found[start:end]})

    async def _forward(self, request, port):
        if port < 600:
            return _status(port, "error dialing backend: no route to host")
        tunnel = web.WebSocketResponse(protocols=["v4.channel.k8s.io"], timeout=0.1, autoping=False)
        await tunnel.prepare(request)
        self.open_tunnels += 1
        self.most_tunnels = max(self.most_tunnels, self.open_tunnels)
        try:
            for channel in (b"\0", b"\1"):
                await tunnel.send_bytes(channel + int(request.query["ports"]).to_bytes(2, "little"))
            await _relay(self, tunnel, *await asyncio.open_connection("127.0.0.1", port))
        except ConnectionRefusedError:
            await tunnel.send_bytes(b"\1error forwarding port to pod: dial tcp4: connect: connection refused")
        finally:
            self.open_tunnels -= 1
        return tunnel


async def _relay(cluster, tunnel, reader, writer):
    async def answers():
        with suppress(OSError):
            while data := await reader.read(1 << 15):
                await tunnel.send_bytes(b"\0" + data)
        await tunnel.close()

    answering = asyncio.create_task(answers())
    async for message in tunnel:
        if message.type == web.WSMsgType.BINARY:
            writer.write(message.data[1:])
        elif message.type == web.WSMsgType.PING:
            cluster.pings += 1
            await tunnel.pong(message.data)
    writer.close()
    await answering


def _key(item):
    return f"{item['kind'].lower()}s", item["metadata"].get("namespace"), item["metadata"]["name"]


def _selected(item, query):
    labels = item["metadata"].get("labels", {})
    for term in re.findall(r"(?:[^,(]|\([^)]*\))+", query.get("labelSelector", "")):
        key, among = re.fullmatch(r"([^= ]+)(?:=| in \()([^)]*)\)?", term).groups()
        if labels.get(key) not in among.split(","):
            return False
    node = re.search(r"spec\.nodeName=([^,]+)", query.get("fieldSelector", ""))
    return not node or item["spec"].get("nodeName") == node[1]


def _status(code, message):
    return web.json_response({"kind": "Status", "code": code, "message": message}, status=code)


def deployment(name, *containers, replicas=1, namespace="shop", nodes=("node-a",), **pod_fields):
    """A Deployment and its pods, which are spread over `nodes`."""
    labels = {"app": name}
    owner = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": f"{name}-7d9f", "controller": True}
    metadata = {"labels": labels | {"pod-template-hash": "7d9f"}, "ownerReferences": [owner]}
    pods = [
        pod(
            f"{name}-7d9f-{n}",
            *containers,
            namespace=namespace,
            metadata=metadata,
            nodeName=nodes[n % len(nodes)],
            **pod_fields,
        )
        for n in range(replicas)
    ]
    template = {"metadata": {"labels": labels}, "spec": {"containers": list(containers)}}
    spec = {"replicas": replicas, "selector": {"matchLabels": labels}, "template": template}
    return [{"kind": "Deployment", "metadata": {"name": name, "namespace": namespace}, "spec": spec}, *pods]


def agent_pod(node, namespace="throttlescope", labels=None, **fields):
    agent = container("throttlescope", ports=[{"name": "metrics", "containerPort": 9737}])
    metadata = {"labels": labels or {"app.kubernetes.io/name": "throttlescope"}}
    return pod(f"agent-{node}", agent, namespace=namespace, metadata=metadata, nodeName=node, **fields)


def prometheus_service(name="prometheus-operated", namespace="monitoring", *arguments):
    """A Service and its pod, whose name is the Service's with `-0`."""
    labels = {"store": name}
    server = container("prometheus", ports=[{"name": "web", "containerPort": 9090}], args=list(arguments))
    ports = [{"name": "grpc", "port": 10901}, {"name": "http", "port": 80, "targetPort": "web"}]
    spec = {"selector": labels, "ports": ports}
    return [
        {"kind": "Service", "metadata": {"name": name, "namespace": namespace}, "spec": spec},
        pod(f"{name}-0", container("reloader"), server, namespace=namespace, metadata={"labels": labels}),
    ]


@pytest.fixture
def cluster(tmp_path):
    server = Cluster(tmp_path, *loopback_tls())
    yield server
    server.stop()
