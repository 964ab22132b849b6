"""The example models, which chain our algorithms. Edit them in QGIS's model designer."""

from pathlib import Path

from qgis.core import QgsProcessingModelAlgorithm

from ..i18n import tr

EXAMPLES = sorted(Path(__file__).with_name("examples").glob("*.model3"))


class Example(QgsProcessingModelAlgorithm):
    """A model with translated labels. Its id is its file's name, the same in every language."""

    def __init__(self, path: Path) -> None:
        super().__init__()
        self.path = path
        self.fromFile(str(path))
        for parameter in self.parameterDefinitions():
            parameter.setDescription(tr(parameter.description()))
            parameter.setHelp(tr(parameter.help()))

    def createInstance(self) -> "Example":
        return Example(self.path)

    def name(self) -> str:
        return self.path.stem

    def displayName(self) -> str:
        return tr(super().displayName())

    def shortDescription(self) -> str:
        return tr(super().shortDescription())

    def shortHelpString(self) -> str:
        return "\n".join(map(tr, self.helpContent()["ALG_DESC"].splitlines()))
