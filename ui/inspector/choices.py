"""The widgets that set a parcel's crop: a likely one, the declared one, or any other."""

from qgis.PyQt.QtCore import QStringListModel, Qt, pyqtSignal
from qgis.PyQt.QtWidgets import (
    QCheckBox,
    QCompleter,
    QGridLayout,
    QLineEdit,
    QMenu,
    QProgressBar,
    QPushButton,
    QWidget,
)

from ...core.terms.crops import CROPS, Label
from ...core.terms.fields import DECIDED_BY, DECIDED_ON, NOTE
from ...i18n import tr
from ..labels import plain_label
from .cropmap import USER_FIELD, CropMap, Parcel
from .wording import crop_name, percent


class Row:
    """A crop's name, its probability, and a button to choose it."""

    def __init__(self) -> None:
        self.crop: Label | None = None
        self.name, self.bar, self.probability = plain_label(), QProgressBar(), plain_label()
        self.button = QPushButton()
        self.probability.setWordWrap(False)
        self.bar.setTextVisible(False)
        self.bar.setFixedSize(3 * self.bar.fontMetrics().height(), 10)
        self.widgets = (self.name, self.bar, self.probability, self.button)

    def show_crop(
        self, crop: Label | None, name: str, probability: float | None, action: str
    ) -> None:
        """Show a crop. `action` is the button's text; if it is empty, the button is hidden."""
        self.crop = crop
        self.name.setText(name)
        self.button.setText(action)
        self.bar.setValue(round(100 * (probability or 0)))
        self.probability.setText("" if probability is None else percent(probability))
        shown = (True, probability is not None, True, bool(action))
        for widget, visible in zip(self.widgets, shown, strict=True):
            widget.setVisible(visible and crop is not None)


class Choices(QWidget):
    chosen = pyqtSignal(object)  # It carries a crop, or None to clear the user's choice.
    noted = pyqtSignal(str)

    def __init__(self) -> None:
        super().__init__()
        self.rows = [Row(), Row(), Row()]
        # A combo box would set the crop whenever the mouse wheel or an arrow key moved over it.
        self.crops, self.other = QMenu(self), QPushButton(tr("Choose another crop"))
        self.crops.setStyleSheet("QMenu { menu-scrollable: 1 }")
        self.other.setMenu(self.crops)
        self.typed = QLineEdit(placeholderText=tr("Or type any crop, and press Enter"))
        self.note = QLineEdit(placeholderText=tr("Note"))
        self.selection = QCheckBox()
        self.decision, self.author = plain_label(bold=True), plain_label()
        self._by_name: dict[str, Label] = {}
        self._names = QStringListModel(self)
        self._completer = QCompleter(self._names, self)
        self._completer.setCaseSensitivity(Qt.CaseSensitivity.CaseInsensitive)
        self.typed.setCompleter(self._completer)
        self.clear = QPushButton(tr("Clear"))
        layout = QGridLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setColumnStretch(0, 1)
        for number, row in enumerate(self.rows):
            for column, widget in enumerate(row.widgets):
                layout.addWidget(widget, number, column)
            # Rows keep their place, so that a button stays under the pointer from parcel to parcel.
            layout.setRowMinimumHeight(number, self.clear.sizeHint().height())
            row.button.clicked.connect(lambda _, row=row: self.chosen.emit(row.crop))
        layout.addWidget(self.other, 3, 0, 1, 3)
        layout.addWidget(self.clear, 3, 3)
        rest = (self.typed, self.note, self.selection, self.decision, self.author)
        for number, widget in enumerate(rest, 4):
            layout.addWidget(widget, number, 0, 1, 4)
        self.typed.returnPressed.connect(self._choose_typed)
        self.note.editingFinished.connect(self.send_note)
        self.crops.triggered.connect(lambda action: self.chosen.emit(action.data()))
        self.clear.clicked.connect(lambda: self.chosen.emit(None))

    def show_classes(self, classes: list[Label]) -> None:
        self.crops.clear()
        for crop in sorted(classes, key=crop_name):
            self.crops.addAction(crop_name(crop).replace("&", "&&")).setData(crop)
        names = {crop_name(crop): crop for crop in classes}
        self._by_name = {name.casefold(): crop for name, crop in names.items()}
        self._by_name |= {str(crop).casefold(): crop for crop in classes}
        self._names.setStringList(list(names))

    def show_selection(self, count: int) -> None:
        """Offer to decide for several selected parcels at once. With fewer than two, do not."""
        self.selection.setText(tr("Apply to all {count} selected parcels").format(count=count))
        self.selection.setChecked(count > 1)
        self.selection.setVisible(count > 1)

    def send_note(self) -> None:
        """Pass on a note that was typed and not yet stored."""
        if self.note.isModified():
            self.note.setModified(False)
            self.noted.emit(self.note.text().strip())

    def _choose_typed(self) -> None:
        if text := self.typed.text().strip():
            self.typed.clear()
            self.chosen.emit(self._by_name.get(text.casefold(), text))

    def show_parcel(self, crop_map: CropMap, parcel: Parcel) -> None:
        declared = parcel[crop_map.declared_field]

        def show_crop(row: Row, crop: Label | None, probability: float | None, action: str) -> None:
            marked = tr("{crop} (declared)") if str(crop) == str(declared) else "{crop}"
            name = "" if crop is None else marked.format(crop=crop_name(crop))
            row.show_crop(crop, name, probability, action)

        first, second = parcel["crop"], parcel["crop_2"]
        show_crop(self.rows[0], first, parcel["confidence"], tr("Confirm"))
        show_crop(self.rows[1], second, parcel["conf_2"], tr("Choose"))
        if declared is None or str(declared) in (str(first), str(second)):
            show_crop(self.rows[2], None, None, "")
        else:
            checked = crop_map.is_checked and crop_map.declared_field == "declared"
            # A register's raw code cannot be chosen: it would give a crop two names in crop_user.
            known = checked or declared in (*crop_map.classes, *CROPS)
            can_choose = known and crop_map.decisions.as_field_value(declared) is not None
            probability = 1 - parcel["doubt"] if checked and parcel["doubt"] is not None else None
            show_crop(self.rows[2], declared, probability, tr("Choose") if can_choose else "")

        decided = parcel[USER_FIELD]
        self.decision.setText(
            "" if decided is None else tr("Set by you: {crop}").format(crop=crop_name(decided))
        )
        self.decision.setVisible(decided is not None)
        self.clear.setEnabled(decided is not None or self.selection.isChecked())
        signature = [parcel[DECIDED_BY], str(parcel[DECIDED_ON] or "")[:16].replace("T", " ")]
        self.author.setText(", ".join(filter(None, signature)))
        self.author.setVisible(decided is not None and any(signature))
        if not self.note.isModified():
            self.note.setText(str(parcel[NOTE] or ""))
