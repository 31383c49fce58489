"""The settings of the learned models, with their defaults. The classes and the Hydra config take them from here."""

from typing import Literal

from pydantic import BaseModel, Field, PositiveFloat, PositiveInt

Strategy = Literal["direct", "recursive", "multi_output", "as_feature"]


class CorrectorSettings(BaseModel):
    strategy: Strategy = Field(
        "as_feature", description="How horizons are served; also direct, recursive, multi_output"
    )
    step_hours: int = Field(12, ge=1, description="The step of the recursive strategy")
    first_guess: Literal["raw", "scaled"] = Field(
        "scaled", description="What is corrected: the raw forecast, or that scaled by its recent ratio"
    )
    without: list[str] = Field([], description="Leaves out the inputs whose names start so")


class RidgeSettings(CorrectorSettings):
    penalties: list[PositiveFloat] = Field(
        [3.0, 1.0, 0.3, 0.1, 0.03, 0.01, 0.003], min_length=1, description="Per row; validation chooses one"
    )


class LightGBMSettings(CorrectorSettings):
    max_trees: int = Field(500, gt=0, description="At most; validation chooses how many")
    patience: int = Field(40, gt=0, description="Trees without a gain on validation before it stops")
    learning_rate: float = Field(0.12, gt=0, description="The weight of each tree")
    leaves: int = Field(24, ge=2, description="Of each tree")
    min_leaf_rows: int = Field(500, gt=0, description="The least rows in a leaf")
    feature_fraction: float = Field(0.3, gt=0, le=1, description="The share of inputs that a tree sees")
    row_fraction: float = Field(0.5, gt=0, le=1, description="The share of rows that a tree sees")
    l2: float = Field(20.0, ge=0, description="The penalty on leaf values")
    huber_width: float = Field(0.3, gt=0, description="In standard deviations of the first guess's error")
    extra_trees: bool = Field(True, description="Draws split points at random")


class MlpSettings(CorrectorSettings):
    members: int = Field(8, gt=0, description="Networks that are trained side by side and averaged")
    hidden: list[PositiveInt] = Field([48, 48], min_length=1, description="The width of each layer")
    input_dropout: float = Field(0.1, ge=0, lt=1, description="The share of inputs dropped in training")
    slow_dropout: float = Field(0.7, ge=0, lt=1, description="The same for slow inputs, on a record of a year or less")
    learning_rate: float = Field(0.003, gt=0, description="Of AdamW")
    ample_hours: PositiveInt | None = Field(16000, description="Observed; with more, it learns faster and drops less")
    weight_decay: float = Field(0.1, ge=0, description="Of AdamW")
    weight_averaging: float = Field(0.99, ge=0, lt=1, description="The decay of the moving average; 0 keeps the last")
    batch_size: int = Field(512, gt=0, description="Rows in a batch")
    epoch_rows: int = Field(32768, gt=0, description="At most; never more than there are observed hours")
    min_epochs: int = Field(6, gt=0, description="At least")
    max_epochs: int = Field(40, gt=0, description="At most; validation chooses how many")
    patience: int = Field(5, gt=0, description="Epochs without a gain on validation before it stops")
    accelerator: Literal["auto", "cpu", "gpu"] = Field("auto", description="Where it trains")


class RecurrentSettings(MlpSettings):
    first_guess: Literal["raw", "scaled"] = "raw"
    members: PositiveInt = 1
    hidden: list[PositiveInt] = Field([64, 64], min_length=1)
    input_dropout: float = Field(0.25, ge=0, lt=1)
    slow_dropout: float = Field(0, ge=0, lt=1)
    ample_hours: PositiveInt | None = None
    batch_size: PositiveInt = 256
    epoch_rows: PositiveInt = 12288
    max_epochs: PositiveInt = 25
    patience: PositiveInt = 4

    cell: Literal["gru", "lstm"] = Field("gru", description="The recurrent cell")
    units: int = Field(48, gt=0, description="In each direction")
    attention: bool = Field(False, description="Adds attention over the hours")
    neutral_sequence: bool = Field(False, description="Empties the sequence, as a control")


class TerrainNetworkSettings(MlpSettings):
    without: list[str] = ["terrain"]  # it reads the patches, in place of their descriptors
    hidden: list[PositiveInt] = Field([128, 64], min_length=1)
    members: PositiveInt = 3
    input_dropout: float = Field(0.05, ge=0, lt=1)
    slow_dropout: float = Field(0, ge=0, lt=1)
    ample_hours: PositiveInt | None = None
    max_epochs: PositiveInt = 16
    patience: PositiveInt = 4

    ray_units: int = Field(12, gt=0, description="The width of a ray's encoding")
    ray_dropout: float = Field(0.3, ge=0, lt=1, description="The share of a ray's values dropped in training")
    ray_noise: float = Field(0.7, ge=0, description="Added in training, in standard deviations")
    pretrain_steps: int = Field(0, ge=0, description="Of the masked autoencoder")


BY_FAMILY: dict[str, type[CorrectorSettings]] = {
    "ridge": RidgeSettings,
    "lightgbm": LightGBMSettings,
    "mlp": MlpSettings,
    "recurrent": RecurrentSettings,
    "terrain": TerrainNetworkSettings,
}
