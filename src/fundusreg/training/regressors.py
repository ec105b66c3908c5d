"""The papers' registration networks: ResNet-18 on the stacked pair, pooled, then dense layers."""

from itertools import pairwise

import torch
from torch import Tensor, nn


class Regressor(nn.Module):
    """Takes (N, 2, H, W), and gives (N, 2, 3) matrices. It starts as the identity."""

    def __init__(
        self, width: int, hidden: tuple[int, ...], *, rigid: bool, coordinates: bool
    ) -> None:
        from monai.networks.nets.resnet import ResNet

        super().__init__()
        self.rigid, self.coordinates = rigid, coordinates
        self.features = ResNet(
            "basic",
            [2, 2, 2, 2],
            [width, 2 * width, 4 * width, 8 * width],
            spatial_dims=2,
            n_input_channels=4 if coordinates else 2,
            conv1_t_stride=2,
            feed_forward=False,
            bias_downsample=False,
        )
        sizes = (8 * width, *hidden)
        self.head = nn.Sequential()
        for before, after in pairwise(sizes):
            self.head.extend([nn.Linear(before, after), nn.LeakyReLU()])
        last = nn.Linear(sizes[-1], 3 if rigid else 6)
        nn.init.zeros_(last.weight)
        nn.init.zeros_(last.bias)
        self.head.append(last)

    def forward(self, pair: Tensor) -> Tensor:
        if self.coordinates:
            ramp = torch.linspace(-1, 1, pair.shape[-1], device=pair.device)
            blank = torch.zeros_like(pair[:, :1])
            pair = torch.cat([pair, blank + ramp, blank + ramp[:, None]], dim=1)
        outputs = self.head(self.features(pair))
        if not self.rigid:
            return outputs.reshape(-1, 2, 3) + torch.eye(2, 3, device=pair.device)
        angle, x, y = outputs.unbind(1)
        cos, sin = angle.cos(), angle.sin()
        return torch.stack([cos, -sin, x, sin, cos, y], dim=1).reshape(-1, 2, 3)
