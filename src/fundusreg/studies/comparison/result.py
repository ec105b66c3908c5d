"""What a comparison returns."""

from dataclasses import dataclass, field

from fundusreg.registration.result import Registration
from fundusreg.studies.comparison.agreement import Agreement
from fundusreg.studies.comparison.change import Change
from fundusreg.studies.comparison.growth import Growth
from fundusreg.studies.comparison.scale import Scale
from fundusreg.studies.comparison.shared import Lesions

_NOTED_SHARE = 0.005


@dataclass(frozen=True)
class Comparison:
    """An alignment and, only if it was accepted or confirmed, one kind of measure."""

    registration: Registration
    scale: Scale = field(default_factory=Scale)
    lesions: Lesions | None = field(default=None, repr=False)
    agreement: Agreement | None = None
    """Between modalities."""
    growth: Growth | None = None
    """Between visits, with masks."""
    change: Change | None = field(default=None, repr=False)
    """Between visits, without masks."""

    @property
    def measured(self) -> bool:
        """Whether anything was measured."""
        return bool(self.agreement or self.growth or self.change)

    @property
    def figures(self) -> dict[str, float | None]:
        """Every figure by the name of its column, which ends in its unit. Empty if unmeasured."""
        measure = self.agreement or self.growth or self.change
        if measure is None:
            return {}
        figures = measure.figures(self.scale.unit)
        if self.lesions:
            figures["fixed_left_out_percent"] = 100 * self.lesions.fixed_left_out
            figures["moving_left_out_percent"] = 100 * self.lesions.moving_left_out
        if self.scale.unit == "mm":
            figures["spacing_x_mm"], figures["spacing_y_mm"] = self.scale.spacing
        return figures

    @property
    def notes(self) -> list[str]:
        """Sentences that a reader of the figures needs."""
        if not self.measured:
            return [
                "Nothing was measured, because the alignment "
                + ("is not confirmed." if self.registration.estimate else "was rejected.")
            ]
        unit = "Millimetres" if self.scale.unit == "mm" else "Pixels of the fixed image"
        notes = [f"{unit}: {self.scale.source}."]
        if self.lesions:
            shares = self.lesions.fixed_left_out, self.lesions.moving_left_out
            if max(shares) >= _NOTED_SHARE:
                notes.append(
                    f"{shares[0]:.0%} of the fixed lesion and {shares[1]:.0%} of the moving one "
                    "lie outside the shared field, and are left out."
                )
        error = self.registration.error_px * self.scale.pixel_area**0.5
        if self.agreement and error > self.agreement.tolerance:
            notes.append(
                "The alignment is not known to be as close as the tolerance, so agreement may "
                "read low."
            )
        return notes
