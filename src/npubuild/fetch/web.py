"""HTTP, with the certificates that other programs on this machine trust."""

import ssl
from typing import Any

import requests
from requests.adapters import HTTPAdapter


class _SystemTrust(HTTPAdapter):
    """requests reads REQUESTS_CA_BUNDLE and CURL_CA_BUNDLE. OpenSSL's context adds SSL_CERT_FILE and SSL_CERT_DIR."""

    def init_poolmanager(self, *arguments: Any, **options: Any) -> None:
        super().init_poolmanager(*arguments, **options, ssl_context=ssl.create_default_context())

    def proxy_manager_for(self, proxy: str, **options: Any) -> Any:
        return super().proxy_manager_for(proxy, **options, ssl_context=ssl.create_default_context())


def web_session() -> requests.Session:
    session = requests.Session()
    session.mount("https://", _SystemTrust())
    return session
