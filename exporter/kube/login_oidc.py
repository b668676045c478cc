"""A kubeconfig's `oidc` auth-provider: its ID token, refreshed when it ends."""

import base64
import json
import re
import threading
import time
from contextlib import suppress
from typing import Any
from urllib.parse import quote_plus

import urllib3

from exporter.errors import UserError, one_line
from exporter.kube.kubeconfig import Context, read_user
from exporter.kube.kubeconfig_tokens import save_tokens
from exporter.kube.login import ANONYMOUS, EARLY_SECONDS, LOG_IN, LoginError, tls_context
from exporter.kube.model import Json
from exporter.kube.proxy import pool_through, proxy_for
from exporter.logs import log

_TIMEOUT_SECONDS = 30

Settings = dict[str, str]


class OidcToken:
    def __init__(self, context: Context) -> None:
        self._file, self._user = context.user_file, context.user_name
        self._settings = self._last_read = _settings(context.user)
        self._lock = threading.Lock()

    def authorization(self) -> str:
        with self._lock:
            if _has_ended(self._settings):
                self._read_again()
            if _has_ended(self._settings):
                tokens = _refreshed(self._settings)
                self._settings = self._settings | tokens
                self._save(tokens)
            return f"Bearer {self._settings['id-token']}"

    def _read_again(self) -> None:
        """kubectl may have refreshed meanwhile, and many providers take a refresh token only once."""
        with suppress(UserError, LoginError):
            if (stated := _settings(read_user(self._file, self._user))) != self._last_read:
                self._settings = self._last_read = stated

    def _save(self, tokens: Settings) -> None:
        try:
            save_tokens(self._file, self._user, tokens)
        except OSError as error:
            log.warning(
                "The refreshed OIDC token could not be saved in %s: %s. You may have to log in again.",
                self._file,
                error.strerror or error,
            )


def _settings(user: Json) -> Settings:
    match user.get("auth-provider"):
        case {"name": "oidc", "config": dict(config)}:
            return {key: str(value) for key, value in config.items() if value}
        case {"name": "oidc"}:
            raise LoginError("its auth-provider has no config")
    remedy = "Create the kubeconfig again with your cloud's CLI, which gives it an `exec` plugin"
    raise LoginError("its auth-provider is not oidc, the only one that kubectl still has", remedy)


def _has_ended(settings: Settings) -> bool:
    """Only the API server checks the signature."""
    try:
        claims = json.loads(base64.urlsafe_b64decode(settings["id-token"].split(".")[1] + "=="))
        return float(claims.get("exp", "inf")) - EARLY_SECONDS <= time.time()
    except (LookupError, ValueError, TypeError, AttributeError):
        return True


def _refreshed(settings: Settings) -> Settings:
    for key in ("refresh-token", "idp-issuer-url", "client-id"):
        if key not in settings:
            raise LoginError(f"the OIDC token has expired, and the kubeconfig has no {key}", LOG_IN)
    issuer, client, secret = settings["idp-issuer-url"], settings["client-id"], settings.get("client-secret")
    status, found = _ask(settings, "GET", f"{issuer.rstrip('/')}/.well-known/openid-configuration")
    if not isinstance(endpoint := found.get("token_endpoint"), str):
        cause = f"the OIDC provider {issuer} answered {status} and named no token_endpoint"
        raise LoginError(cause, "Check the kubeconfig's idp-issuer-url")

    form = {"grant_type": "refresh_token", "refresh_token": settings["refresh-token"]}
    ways: list[Json] = [{"fields": form | {"client_id": client}}]
    if secret:  # a provider may take it in only one of these places
        header = urllib3.make_headers(basic_auth=f"{quote_plus(client)}:{quote_plus(secret)}")
        in_form = form | {"client_id": client, "client_secret": secret}
        ways = [{"fields": form, "headers": header}, {"fields": in_form}]
    for way in ways:
        status, answer = _ask(settings, "POST", endpoint, encode_multipart=False, **way)
        if status not in (400, 401, 403):
            break
    if status != 200:
        code = re.fullmatch(r"[a-z_]{1,40}", str(answer.get("error", "")))  # other text may quote a secret
        raise LoginError(
            f"the OIDC provider {issuer} answered {status}" + (f" ({code[0]})" if code else ""), LOG_IN
        )
    if not answer.get("id_token"):
        raise LoginError(f"the OIDC provider {issuer} gave no id_token", LOG_IN)
    tokens = {"id-token": answer["id_token"], "refresh-token": answer.get("refresh_token")}
    return {key: str(token) for key, token in tokens.items() if token}


def _ask(settings: Settings, method: str, url: str, **request: Any) -> tuple[int, Json]:
    """It follows no redirect, which could carry a secret to another host."""
    trust = {key.removeprefix("idp-"): value for key, value in settings.items() if key.startswith("idp-cert")}
    try:
        tls = tls_context(trust, ANONYMOUS)
        with pool_through(proxy_for(url), ssl_context=tls, retries=False, timeout=_TIMEOUT_SECONDS) as pool:
            response = pool.request(method, url, **request)
    except (urllib3.exceptions.HTTPError, OSError) as error:
        reason = one_line(str(error.__cause__ or error), 200)
        cause = f"no answer from the OIDC provider {settings['idp-issuer-url']}: {reason}"
        raise LoginError(
            cause, "Check the kubeconfig's idp-issuer-url and idp-certificate-authority"
        ) from None
    with suppress(ValueError):
        if isinstance(document := response.json(), dict):
            return response.status, document
    return response.status, {}
