"""What QGIS loads: `qgis_process` calls `initProcessing` alone, the desktop `initGui` alone."""

from typing import Any

from qgis.core import QgsApplication

from .i18n import set_language
from .processing.provider import ExampleProvider, Provider


class Plugin:
    def __init__(self, iface: Any) -> None:
        set_language(QgsApplication.locale())
        self.iface = iface
        self.providers: list[Provider | ExampleProvider] = []
        self.menu: Any = None

    def initProcessing(self) -> None:
        if not self.providers:
            self.providers = [Provider(), ExampleProvider()]
            for provider in self.providers:
                QgsApplication.processingRegistry().addProvider(provider)

    def initGui(self) -> None:
        from .ui.menu import Menu

        self.initProcessing()
        self.menu = Menu(self.iface)

    def unload(self) -> None:
        if self.menu:
            self.menu.remove()
        while self.providers:
            QgsApplication.processingRegistry().removeProvider(self.providers.pop())
