"""Runs a kubeconfig's `exec` plugin as kubectl does. The official client would hide its login prompt."""

import json
import math
import os
import shutil
import subprocess
import threading
import time
from typing import Literal

from pydantic import AwareDatetime, BaseModel, ValidationError
from pydantic.alias_generators import to_camel

from exporter.kube.kubeconfig import Context
from exporter.kube.login import EARLY_SECONDS, LOG_IN, Login, LoginError, authority_data
from exporter.kube.model import Json

_LEAST_TOKEN_SECONDS = 30  # with a wrong clock, the plugin would run for every request
_CLUSTER_FIELDS = (
    "server",
    "tls-server-name",
    "insecure-skip-tls-verify",
    "proxy-url",
    "disable-compression",
)
_EXTENSION = "client.authentication.k8s.io/exec"


class _Shape(BaseModel, alias_generator=to_camel, coerce_numbers_to_str=True):
    pass


class _Variable(_Shape):
    name: str
    value: str | None = None


class _Plugin(_Shape):
    api_version: str
    command: str
    args: list[str] | None = None
    env: list[_Variable] | None = None
    install_hint: str | None = None
    interactive_mode: Literal["Never", "IfAvailable", "Always", ""] | None = None
    provide_cluster_info: bool | None = None


class _Credential(_Shape):
    token: str | None = None
    client_certificate_data: bytes | None = None
    client_key_data: bytes | None = None
    expiration_timestamp: AwareDatetime | None = None

    def renewal_time(self) -> float:
        """A certificate is part of the connections, which are made anew at a 401."""
        if not (self.token and self.expiration_timestamp):
            return math.inf
        return max(self.expiration_timestamp.timestamp() - EARLY_SECONDS, time.time() + _LEAST_TOKEN_SECONDS)


class _Answer(_Shape):
    api_version: str
    status: _Credential


def plugin_login(context: Context) -> Login:
    try:
        plugin = _Plugin.model_validate(context.user["exec"])
    except ValidationError as error:
        field = ".".join(map(str, ("exec", *error.errors()[0]["loc"])))
        raise LoginError(f"its {field} is missing or not valid") from None
    credential = _ask(plugin, context.cluster)
    lock, renew_at = threading.Lock(), credential.renewal_time()

    def authorization() -> str:
        nonlocal credential, renew_at
        with lock:
            if time.time() >= renew_at:
                credential = _ask(plugin, context.cluster)
                renew_at = credential.renewal_time()
            return f"Bearer {credential.token.strip()}" if credential.token else ""

    return Login(
        authorization, credential.client_certificate_data or None, credential.client_key_data or None
    )


def _ask(plugin: _Plugin, cluster: Json) -> _Credential:
    try:
        answer = _Answer.model_validate_json(_run(plugin, cluster))
    except ValidationError:  # its text would quote the output, which may hold a token
        raise _failure(plugin, "printed no credential") from None
    credential = answer.status
    if answer.api_version != plugin.api_version:
        remedy = "Update the plugin, or the kubeconfig's exec.apiVersion"
        raise _failure(plugin, f"answered in another apiVersion than {plugin.api_version}", remedy)
    if bool(credential.client_certificate_data) != bool(credential.client_key_data):
        raise _failure(plugin, "printed only one of a certificate and its key")
    if not (credential.token or credential.client_certificate_data):
        raise _failure(plugin, "printed no credential")
    return credential


def _run(plugin: _Plugin, cluster: Json) -> bytes:
    """Its standard error is ours, and it has no time limit: a person may be logging in."""
    interactive = plugin.interactive_mode != "Never" and os.isatty(0)
    if plugin.interactive_mode == "Always" and not interactive:
        raise _failure(
            plugin,
            "needs a terminal",
            "Run this command in a terminal, or change the plugin's interactiveMode",
        )
    spec: Json = {"interactive": interactive}
    if plugin.provide_cluster_info:
        spec["cluster"] = _described(cluster)
    question = {"apiVersion": plugin.api_version, "kind": "ExecCredential", "spec": spec}
    environment = {each.name: each.value or "" for each in plugin.env or ()}
    environment["KUBERNETES_EXEC_INFO"] = json.dumps(question, default=str)
    try:
        done = subprocess.run(
            [shutil.which(plugin.command) or plugin.command, *(plugin.args or ())],  # Windows has NAME.cmd
            stdin=None if interactive else subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            env=os.environ | environment,
        )
    except FileNotFoundError:
        hint = " ".join((plugin.install_hint or "").split()).rstrip(".")
        raise _failure(plugin, "was not found", hint or "Install it") from None
    except OSError as error:
        raise _failure(plugin, f"cannot be run: {error.strerror}", "Check that it is a program") from None
    if done.returncode:
        raise _failure(plugin, f"ended with status {done.returncode}")
    return done.stdout


def _described(cluster: Json) -> Json:
    described = {key: cluster[key] for key in _CLUSTER_FIELDS if key in cluster}
    if authority := authority_data(cluster):
        described["certificate-authority-data"] = authority
    for each in cluster.get("extensions", ()):
        if each.get("name") == _EXTENSION:
            described["config"] = each.get("extension")
    return described


def _failure(plugin: _Plugin, what: str, remedy: str = LOG_IN) -> LoginError:
    return LoginError(f"the credential plugin {plugin.command} {what}", remedy)
