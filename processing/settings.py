"""What the engine takes from QGIS's settings: its interpreter, the proxy and stored keys."""

import os
from pathlib import Path
from urllib.parse import quote, urlsplit

from qgis.core import (
    QgsApplication,
    QgsAuthMethodConfig,
    QgsNetworkAccessManager,
    QgsProcessingUtils,
    QgsSettings,
)
from qgis.PyQt.QtNetwork import QNetworkProxy

from ..core.jobs.download import ACCESS_KEY, CERTIFICATES, SECRET_KEY, SUBSCRIPTION_KEY
from ..i18n import tr
from .engine import client
from .errors import PluginError

PYTHON_SETTING = "parcelcrop/python"
PYTHON_VARIABLE = "PARCELCROP_PYTHON"


def named_python() -> str:
    """The Python that the user chose for the engine, or "" if the plugin manages the engine."""
    return os.environ.get(PYTHON_VARIABLE) or QgsSettings().value(PYTHON_SETTING, "", str)


def find_engine() -> client.Engine | None:
    return client.find(named_python())


def set_up_advice() -> str:
    return tr(
        "ParcelCrop's engine is not set up yet. Choose Plugins > ParcelCrop > Set up the engine "
        "or, without a screen, run: qgis_process run parcelcrop:setup -- CONSENT=true"
    )


def network_variables() -> dict[str, str]:
    """QGIS's proxy, and a file of the certificates that it trusts, as environment variables."""
    path = Path(QgsProcessingUtils.generateTempFilename("certificates.pem"))
    path.write_bytes(bytes(QgsApplication.authManager().trustedCaCertsPemText()))
    return proxy_variables() | {CERTIFICATES: str(path)}


def proxy_variables() -> dict[str, str]:
    """QGIS's proxy as environment variables. There are none if QGIS uses the system's proxy."""
    network = QgsNetworkAccessManager.instance()
    proxy = network.fallbackProxy()
    if not proxy.hostName():
        return {}
    scheme = "socks5h" if proxy.type() == QNetworkProxy.ProxyType.Socks5Proxy else "http"
    user, password = (quote(text, safe="") for text in (proxy.user(), proxy.password()))
    login = f"{user}:{password}@" if user else ""
    address = f"{scheme}://{login}{proxy.hostName()}:{proxy.port()}"
    direct = [urlsplit(url).hostname or url for url in network.noProxyList() if url]
    variables = {"http_proxy": address, "https_proxy": address, "no_proxy": ",".join(direct)}
    return {name.upper(): value for name, value in variables.items()} | (
        variables if os.name == "posix" else {}  # Windows ignores the case of these names.
    )


def key_variables(config_id: str) -> dict[str, str]:
    """The Copernicus keys of one of QGIS's authentication configurations."""
    config = QgsAuthMethodConfig()
    QgsApplication.authManager().loadAuthenticationConfig(config_id, config, True)
    keys = {ACCESS_KEY: config.config("username"), SECRET_KEY: config.config("password")}
    if not all(keys.values()):
        raise PluginError(
            tr(
                "The authentication '{name}' gave no keys: store the access key as its user name "
                "and the secret key as its password."
            ).format(name=config.name() or config_id)
        )
    return keys


def subscription_variables(config_id: str) -> dict[str, str]:
    """The key of Planetary Computer in one of QGIS's authentication configurations."""
    config = QgsAuthMethodConfig()
    QgsApplication.authManager().loadAuthenticationConfig(config_id, config, True)
    if not (key := config.config("password")):
        raise PluginError(
            tr("The authentication '{name}' gave no key: store the key as its password.").format(
                name=config.name() or config_id
            )
        )
    return {SUBSCRIPTION_KEY: key}
