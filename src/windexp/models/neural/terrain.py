"""The terrain network, and the pre-training of its encoder as a masked autoencoder (He et al., 2022)."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from windexp.data.terrain.patches import SCALES
from windexp.models.neural.batches import Batches
from windexp.models.neural.layers import DenseEnsemble, InputDropout, ParallelLinear, dropped
from windexp.models.settings import TerrainNetworkSettings
from windexp.samples.relief import RAYS, RINGS, SECTORS, Rays, flattened

PLACE_UNITS = 16
PRETRAINING_PATCHES, PRETRAINING_BATCH, PICTURED_PATCHES = 2000, 32, 3
MASKED_SHARE = 0.5
DECODER_UNITS, DECODER_REACH = 64, (-2, -1, 0, 1, 2)


class RayEncoder(nn.Module):
    """The same weights read every ray, so what is learned of one direction holds for all."""

    def __init__(self, members: int, width: int, units: int) -> None:
        super().__init__()
        self.members, self.layer = members, ParallelLinear(members, width, units)

    def forward(self, rays: Tensor) -> Tensor:
        """From [row, ray, width] to [member, row, ray, unit]."""
        encoded = self.layer(rays.flatten(0, 1).expand(self.members, -1, -1))
        return functional.silu(encoded).unflatten(1, rays.shape[:2])


class ThreeBranches(nn.Module):
    folding: Tensor

    def __init__(
        self, settings: TerrainNetworkSettings, dropout: list[float], ray_width: int, place: list[int], outputs: int
    ) -> None:
        super().__init__()
        self.settings, members, units = settings, settings.members, settings.hidden[0]
        self.place_columns, self.weather_columns = place, [i for i in range(len(dropout)) if i not in place]
        self.dropout = InputDropout(dropout)
        self.encoder = RayEncoder(members, ray_width, settings.ray_units)
        # Left and right of the wind count alike. The last row is the mean of all rays.
        angle = np.minimum(np.arange(RAYS), RAYS - np.arange(RAYS))
        folding = np.vstack([angle == np.unique(angle)[:, None], np.ones(RAYS)])
        self.register_buffer("folding", torch.tensor(folding / folding.sum(1, keepdims=True)).float(), persistent=False)
        self.weather = ParallelLinear(members, len(self.weather_columns), units)
        self.place = ParallelLinear(members, max(len(place), 1), PLACE_UNITS)
        joined = len(folding) * settings.ray_units + units + PLACE_UNITS
        self.head = DenseEnsemble(joined, settings.hidden[1:] or settings.hidden, outputs, members)

    def forward(self, x: Tensor, rays: Tensor) -> Tensor:
        settings = self.settings
        if self.training:
            # A few dozen stations are easily told apart by their exact terrain.
            rays = rays + settings.ray_noise * torch.randn_like(rays[:, :1])
            rays = rays * dropped(torch.ones_like(rays[:, :1]), settings.ray_dropout)
        x = self.dropout(x).expand(settings.members, -1, -1)
        terrain = torch.einsum("mbru,fr->mbfu", self.encoder(rays), self.folding).flatten(2)
        weather = functional.silu(self.weather(x[..., self.weather_columns]))
        place = functional.silu(self.place(x[..., self.place_columns or [0]]))
        return self.head(torch.cat([terrain, weather, place], dim=-1))


def pretrain(encoder: nn.Module, batches: Batches, settings: TerrainNetworkSettings, seed: int) -> np.ndarray:
    """Teach the encoder to fill in masked rays, around random points near the training stations.

    Returns the heights of a few patches that it did not learn from: as they are, masked, and rebuilt.
    """
    rays, scaler, random = batches.surroundings, batches.surroundings_scaler, np.random.default_rng(seed)
    assert isinstance(rays, Rays) and scaler is not None
    drawn = rays.relief.shifted_rays(np.unique(rays.station), PRETRAINING_PATCHES + PICTURED_PATCHES, random)
    patches = torch.from_numpy(scaler.apply(flattened(rays.relief.for_network(drawn))))
    pictured, patches = patches[:PICTURED_PATCHES], patches[PICTURED_PATCHES:]
    decoder = nn.Sequential(
        ParallelLinear(settings.members, len(DECODER_REACH) * (settings.ray_units + 1), DECODER_UNITS),
        nn.SiLU(),
        ParallelLinear(settings.members, DECODER_UNITS, scaler.width),
    )

    def rebuild(patches: Tensor) -> tuple[Tensor, Tensor]:
        masked = torch.rand(len(patches), SECTORS, 1) < MASKED_SHARE
        seen = functional.pad(encoder(patches), (0, 1), value=1.0) * ~masked
        around = torch.cat([seen.roll(step, dims=2) for step in DECODER_REACH], dim=-1)
        return decoder(around.flatten(1, 2)).unflatten(1, patches.shape[:2]), masked

    optimizer = torch.optim.Adam([*encoder.parameters(), *decoder.parameters()], 0.01, fused=True)
    for _ in range(settings.pretrain_steps):
        batch = patches[torch.randint(len(patches), (PRETRAINING_BATCH,))]
        rebuilt, masked = rebuild(batch)
        optimizer.zero_grad()
        ((rebuilt - batch).square() * masked).mean().backward()
        optimizer.step()
    with torch.no_grad():
        rebuilt, masked = rebuild(pictured)
    views = torch.stack([pictured, pictured.masked_fill(masked, np.nan), rebuilt.mean(dim=0).where(masked, pictured)])
    return views[..., : len(SCALES) * len(RINGS)].unflatten(-1, (len(SCALES), len(RINGS))).numpy()
