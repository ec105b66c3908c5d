"""The disc segmenters. Each takes (N, C, H, W) from 0 to 1, and gives (N, 1, H, W) logits."""

import torch
from torch import Tensor, nn
from torch.nn import functional


def convolution(inputs: int, outputs: int, *, stride: int = 1, dilation: int = 1) -> nn.Module:
    """A 3×3 convolution, batch normalisation and ReLU."""
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, 3, stride, dilation, dilation, bias=False),
        nn.BatchNorm2d(outputs),
        nn.ReLU(inplace=True),
    )


def paper_unet(width: int) -> nn.Module:
    """The original U-Net on a grey image: five levels, each twice as wide as the last."""
    from monai.networks.nets.basic_unet import BasicUNet

    features = (width, 2 * width, 4 * width, 8 * width, 16 * width, width)
    return BasicUNet(2, 1, 1, features, act="relu", norm="batch")


class CompactUNet(nn.Module):
    """A U-Net that never works at full size, and sees the whole frame from its lowest level."""

    def __init__(self, channels: int, width: int) -> None:
        super().__init__()
        widths = [width * factor for factor in (1, 3, 6, 8, 12)]
        self.down = nn.ModuleList(
            nn.Sequential(convolution(above, below, stride=2), convolution(below, below))
            for above, below in zip([channels, *widths], widths, strict=False)
        )
        rising = list(zip(widths[:0:-1], widths[-2::-1], strict=True))
        self.narrow = nn.ModuleList(nn.Conv2d(below, above, 1) for below, above in rising)
        self.up = nn.ModuleList(convolution(above, above) for _, above in rising)
        self.head = nn.Conv2d(width, 1, 3, padding=1)
        nn.init.constant_(self.head.bias, -3)  # type: ignore[arg-type]
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def forward(self, image: Tensor) -> Tensor:
        x = _standardised(image).contiguous(memory_format=torch.channels_last)
        skips = []
        for level in self.down:
            skips.append(x := level(x))
        for narrow, up, skip in zip(self.narrow, self.up, skips[-2::-1], strict=True):
            x = up(skip + functional.interpolate(narrow(x), scale_factor=2))
        return functional.interpolate(self.head(x), scale_factor=2, mode="bilinear")


def _standardised(image: Tensor) -> Tensor:
    """Each channel at zero mean and unit spread within the field, and 0 outside it."""
    lit = (image.amax(1, keepdim=True) > 0.03).float()
    share = lit.mean((2, 3), keepdim=True) + 1e-4
    centred = (image - (image * lit).mean((2, 3), keepdim=True) / share) * lit
    return centred / ((centred * centred).mean((2, 3), keepdim=True) / share + 1e-4).sqrt()
