"""The part of the inspector that draws a parcel's season, or says why it cannot."""

from typing import Any

from qgis.core import QgsProcessingUtils
from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtWidgets import QComboBox, QHBoxLayout, QPushButton, QVBoxLayout, QWidget

from ...core.errors import ParcelCropError
from ...core.jobs.options import Layer
from ...core.terms.curves import MIN_PARCELS, MIN_SECOND_PROBABILITY, Curve, Range
from ...core.terms.picture_dates import picture_days, spread
from ...i18n import tr
from ...processing.errors import PluginError
from ..background import Run
from ..labels import plain_label
from .chart import Band, Chart
from .cropmap import CropMap, Parcel, is_crop_map
from .findings import Findings, findings_about
from .neighbours import Neighbours
from .series import SeriesTable, UnsupportedFormat
from .strip import Strip
from .wording import crop_name, evidence


class SeasonView(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.evidence, self.variable, self.chart = plain_label(), QComboBox(), Chart()
        self.message, self.copy = plain_label(), QPushButton(tr("Make the copy"))
        self.message.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.variable.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToContents)
        self._shown: tuple[CropMap, Neighbours, Parcel] | None = None
        self._copies: dict[Any, Layer] = {}
        self._run: Run | None = None
        self.strip = Strip()
        self.findings, self._found = plain_label(), Findings()

        top, layout = QHBoxLayout(), QVBoxLayout(self)
        top.addWidget(self.evidence, 1)
        top.addWidget(self.variable)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(self.findings)
        layout.addLayout(top)
        layout.addWidget(self.chart, 1)
        layout.addWidget(self.message, 1)
        layout.addWidget(self.copy)
        layout.addWidget(self.strip)
        self.chart.clicked.connect(self.strip.show_day)
        self.variable.activated.connect(self._draw)
        self.copy.clicked.connect(self._start_copy)

    def show_parcel(self, crop_map: CropMap, neighbours: Neighbours, parcel: Parcel) -> None:
        self._shown = crop_map, neighbours, parcel
        self.evidence.setText(evidence(parcel))
        self._found = findings_about(parcel, crop_map.layer)
        self.findings.setText("\n".join(self._found.lines))
        self.findings.setVisible(bool(self._found.lines))
        self._draw()

    def forget(self) -> None:
        self._shown = None

    def _draw(self) -> None:
        problem = None
        try:
            if self._shown:
                self._draw_curves(*self._shown)
        except ParcelCropError as error:
            problem = error
        self._show_message(str(problem or ""), isinstance(problem, UnsupportedFormat))
        if self._shown:
            crop_map, _, parcel = self._shown
            self.strip.show_parcel(crop_map, parcel, {} if problem else self._picture_days(parcel))

    def _picture_days(self, parcel: Parcel) -> dict[int, str]:
        if self.variable.currentText() != "NDVI":
            return dict.fromkeys(spread(self.chart.curve.observed().days), "")
        is_grass = "grassland" in (parcel["crop"], parcel["declared"], parcel["land_use"])
        ranges = [band.range for band in self.chart.bands]
        return picture_days(self.chart.curve, ranges, self._found.cuts, is_grass)

    def _show_message(self, message: str, offer_copy: bool = False) -> None:
        self.message.setText(message)
        self.message.setVisible(bool(message))
        self.chart.setVisible(not message)
        self.variable.setVisible(not message)
        self.copy.setVisible(offer_copy)
        self.copy.setEnabled(not self._run)

    def _draw_curves(self, crop_map: CropMap, neighbours: Neighbours, parcel: Parcel) -> None:
        if not (source := crop_map.series):
            raise PluginError(
                tr("This map does not record its series table. Choose the table under Sources.")
            )
        table = SeriesTable(self._copies.get(_series_key(crop_map), source), crop_map.period)
        position = table.position(parcel["parcel_id"])
        if position and not crop_map.lies_at(parcel, *position):
            raise PluginError(
                tr(
                    "In the series {name}, this id belongs to a parcel elsewhere. Under Sources, "
                    "choose the series that this map was made from."
                ).format(name=source.path.name)
            )
        variable = self.variable.currentText()
        self.variable.clear()
        self.variable.addItems(list(table.variables))
        self.variable.setCurrentText(variable)
        if not (variable := self.variable.currentText()):
            self.chart.show_curves(Curve(), [], "")
            return
        bands = []
        for name, ids, reliable in _crops_to_compare(crop_map, neighbours, parcel):
            curves = [curve for curve in table.curves(ids, variable) if curve.days]
            caption = tr("{name}: {count} nearby")
            if len(curves) < MIN_PARCELS:
                caption = tr("{name}: too few nearby")
            elif not reliable:
                caption = tr("{name}: {count} nearby, some uncertain")
            bands.append(Band(caption.format(name=name, count=len(curves)), Range.of(curves)))
        [curve] = table.curves([parcel["parcel_id"]], variable)
        self.chart.show_curves(curve, bands, variable, self._found.events, self._found.forecasts)

    def _start_copy(self) -> None:
        """Convert the series to the inspector's format with `impute`, which reads any format."""
        if not self._shown:
            return
        crop_map = self._shown[0]
        key, target = _series_key(crop_map), QgsProcessingUtils.generateTempFilename("series.gpkg")
        values: dict[str, Any] = {
            "SERIES": str(crop_map.series),
            "METHOD": "linear",
            "OUTPUT": target,
        }
        values |= {"SEASON": crop_map.season, "ID_FIELD": crop_map.id_field}
        self._run = run = Run("parcelcrop:impute", values)

        def end(succeeded: bool) -> None:
            self._run = None
            if succeeded:
                self._copies[key] = Layer.parse(target)
                self._draw()
            else:
                self._show_message(run.error, offer_copy=True)

        run.ended.connect(end)
        self._show_message(tr("Copying the series…"))
        run.start()


def _series_key(crop_map: CropMap) -> Any:
    """A key that changes when the map's series table changes."""
    source = crop_map.series
    exists = source and source.path.is_file()
    return source, crop_map.season, source and exists and source.path.stat().st_mtime_ns


def _crops_to_compare(
    crop_map: CropMap, neighbours: Neighbours, parcel: Parcel
) -> list[tuple[str, list[Any], bool]]:
    """The predicted crop, then the declared one or, if that is the same, the second choice.

    Each comes with the ids of its parcels nearby, and whether they are all reliable.
    """
    if not is_crop_map(crop_map.layer):
        used = parcel["crop_used"]
        return [(crop_name(used), neighbours.monitored_as(parcel, used), True)] if used else []
    crop, second, declared = parcel["crop"], parcel["crop_2"], parcel[crop_map.declared_field]
    found = [] if crop is None else [(crop_name(crop), *neighbours.classified_as(parcel, crop))]
    if declared is not None and str(declared) != str(crop):
        name = tr("{crop} (declared)").format(crop=crop_name(declared))
        found.append((name, neighbours.declared_as(parcel, declared), True))
    elif second is not None and (parcel["conf_2"] or 0) >= MIN_SECOND_PROBABILITY:
        found.append((crop_name(second), *neighbours.classified_as(parcel, second)))
    return found
