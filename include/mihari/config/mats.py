"""What a monitor knows about its mats."""

from typing import Self

from pydantic import ConfigDict, Field, NonNegativeFloat, model_validator

from mihari.config.section import Section, suggestion


class Mat(Section):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    size: str | None = None
    error_g: NonNegativeFloat | None = None


class Mats(Section):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    error_g: NonNegativeFloat = 10
    error_g_by_size: dict[str, NonNegativeFloat] = Field(default_factory=dict)
    by_id: dict[str, Mat] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _sizes_are_known(self) -> Self:
        for mat_id, mat in self.by_id.items():
            if self.error_g_by_size and mat.size and mat.size not in self.error_g_by_size:
                fix = suggestion(mat.size, self.error_g_by_size)
                raise ValueError(f"mat {mat_id!r} has the unknown size {mat.size!r}; {fix}")
        return self

    def error_of(self, mat_id: str) -> float:
        """The largest error of one reading: the mat's own, else its size's, else the default."""
        mat = self.by_id.get(mat_id)
        if mat is None:
            return self.error_g
        if mat.error_g is not None:
            return mat.error_g
        return self.error_g_by_size.get(mat.size or "", self.error_g)
