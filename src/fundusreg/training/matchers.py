"""The compact registration networks: a correlation layer, and a least-squares read-out.

Each image becomes a grid of descriptors, one for every 8×8 pixels. Their correlations give each
fixed cell a distribution over the moving cells, and the matrix is fitted to those matches. Only
the descriptors and their weights are learnt, so minutes of training are enough.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from fundusreg.training.losses import keypoint_transform
from fundusreg.training.unets import convolution

_STRIDE = 8
_REACH = 3  # cells that the affine matcher looks to each side
_ANGLES = torch.linspace(-0.48, 0.48, 17)  # radians that the rigid matcher tries
_VOTERS = 320


class _Encoder(nn.Module):
    """Images, perhaps with their discs, to unit descriptors, a weight, and where the field is."""

    def __init__(self, width: int, *, multimodal: bool) -> None:
        super().__init__()
        self.multimodal = multimodal
        self.layers = nn.Sequential(
            convolution(4, 2 * width) if multimodal else convolution(1, width, stride=2),
            convolution(2 * width if multimodal else width, 2 * width, stride=2),
            convolution(2 * width, 4 * width, stride=2),
            convolution(4 * width, 4 * width),
            convolution(4 * width, 4 * width, dilation=2),
            nn.Conv2d(4 * width, 4 * width + 1, 1),
        ).to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def forward(self, side: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        image = side[:, :1]
        lit = (functional.avg_pool2d((image > 0.003).float(), 4) > 0.99).float()
        inside = functional.interpolate(lit, scale_factor=4)
        share = _local_mean(inside) + 1e-3
        detail = (image - _local_mean(image * inside) / share) * inside
        detail = detail / (_local_mean(detail.abs()) / share + 0.01)
        if self.multimodal:
            disc = functional.avg_pool2d(side[:, 1:], 2)
            detail = torch.cat([_lines(detail) * inside[..., ::2, ::2], disc], dim=1)
        out = self.layers(detail.contiguous(memory_format=torch.channels_last))
        descriptors = functional.normalize(out[:, 1:], dim=1)
        return descriptors, out[:, 0].sigmoid(), lit[:, 0, ::2, ::2]


def _lines(image: Tensor) -> Tensor:
    """The direction and strength of lines and edges at half size, whether dark or bright."""
    smooth = functional.avg_pool2d(image, 3, 1, 1)
    padded = functional.pad(smooth, [2] * 4)
    left, middle, right = (padded[..., k : k + image.shape[-1]] for k in (0, 2, 4))
    above, below = middle[..., :-4, :], middle[..., 4:, :]
    xx, yy = (left + right)[..., 2:-2, :] - 2 * smooth, above + below - 2 * smooth
    slope = right - left
    xy = (slope[..., 4:, :] - slope[..., :-4, :]) / 4
    # The Hessian's anisotropy times its trace keeps its sign when the image is inverted.
    trace = xx + yy
    lines = torch.cat([(xx - yy) * trace, 2 * xy * trace, trace * trace], dim=1)
    lines = functional.avg_pool2d(lines, 2)
    return lines / (lines[:, 2:] + 2 * _local_mean(lines[:, 2:]) + 1e-3)


def _local_mean(image: Tensor) -> Tensor:
    coarse = functional.avg_pool2d(functional.avg_pool2d(image, _STRIDE), 3, 1, 1)
    return functional.interpolate(coarse, scale_factor=_STRIDE, mode="bilinear")


class Matcher(nn.Module):
    """What both matchers share. They take the stacked pair, and give (N, 2, 3) matrices."""

    axis: Tensor
    cells: Tensor

    def __init__(self, size: int) -> None:
        super().__init__()
        self.pitch = 2 * _STRIDE / size
        axis = torch.arange(size // _STRIDE) * self.pitch + 1 / size - 1
        self.register_buffer("axis", axis, persistent=False)
        self.register_buffer("cells", torch.cartesian_prod(axis, axis).flip(1), persistent=False)
        self.log_sharpness = nn.Parameter(torch.tensor(2.7))

    def matching_loss(
        self, log_chances: Tensor, axis: Tensor, target: Tensor, valid: Tensor
    ) -> Tensor:
        """Cross-entropy of (N, cells, y, x) against the four places around each true match."""
        tent = (1 - (target[..., None] - axis).abs() / self.pitch).relu()
        across, down = tent.unbind(2)
        likelihood = ((log_chances @ across[..., None])[..., 0] * down).sum(-1)
        counted = valid * across.sum(-1) * down.sum(-1)
        return -(likelihood * valid).sum() / (counted.sum() + 1)


def _lit_at(lit: Tensor, points: Tensor) -> Tensor:
    found = functional.grid_sample(lit[:, None], points[:, None], "nearest", align_corners=False)
    return found[:, 0, 0]


class RigidMatcher(Matcher):
    """Matches each cell anywhere in the other image, and lets the matches vote."""

    def __init__(self, size: int, width: int) -> None:
        super().__init__(size)
        self.encoder = _Encoder(width, multimodal=False)

    def taught(self, pair: Tensor, truth: Tensor) -> Tensor:
        """The matching loss, on every third cell. The read-out has nothing to learn."""
        logits, fixed_lit, moving_lit = self._correlate(pair, 3)
        target = keypoint_transform(truth, self.cells[None, ::3])
        side = len(self.axis)
        log_chances = logits.log_softmax(-1).reshape(len(pair), -1, side, side)
        valid = fixed_lit * _lit_at(moving_lit, target)
        return self.matching_loss(log_chances, self.axis, target, valid)

    def forward(self, pair: Tensor) -> Tensor:
        logits, fixed_lit, _ = self._correlate(pair, 1)
        chances = logits.softmax(-1)
        mutual = chances * (logits - 50 * (1 - fixed_lit[..., None])).softmax(1)
        strength, best = mutual.max(-1)
        strength, voters = (strength * fixed_lit).topk(min(_VOTERS, len(self.cells)))
        chances = chances.gather(1, voters[..., None].expand(-1, -1, len(self.cells)))
        peak = self.cells[best.gather(1, voters)]
        near = chances * (_squared_distances(peak, self.cells[None]) < 2.5 * self.pitch**2)
        source, target = self.cells[voters], near @ self.cells / (near.sum(-1, keepdim=True) + 1e-9)
        strength = strength.clamp_min(1e-16) ** 0.25
        weight = self._consensus(source, target.detach(), strength.detach())
        for tolerance in (0.08, 0.06, 0.05):
            misses = keypoint_transform(_rigid_fit(source, target, weight), source) - target
            weight = strength / (1 + misses.square().sum(-1) / tolerance**2) ** 2
        return _rigid_fit(source, target, weight)

    def _correlate(self, pair: Tensor, every: int) -> tuple[Tensor, Tensor, Tensor]:
        descriptors, _, lit = self.encoder(pair.flatten(0, 1)[:, None])
        descriptors = descriptors.flatten(2)
        fixed = descriptors[::2, :, ::every].transpose(1, 2) * self.log_sharpness.exp()
        dark = 50 * (lit[1::2].flatten(1)[:, None] - 1)
        return fixed @ descriptors[1::2] + dark, lit[::2].flatten(1)[:, ::every], lit[1::2]

    def _consensus(self, source: Tensor, target: Tensor, strength: Tensor) -> Tensor:
        """The weights of the matches that agree on the best-supported turn and shift."""
        cos, sin = _ANGLES.to(source).cos(), _ANGLES.to(source).sin()
        turns = torch.stack([cos, sin, -sin, cos], dim=1).reshape(-1, 2, 2)
        shifts = target[:, None] - source[:, None] @ turns
        agreement = (1 - _squared_distances(shifts, shifts) / 0.08**2).relu().flatten(1, 2)
        votes = agreement * strength[:, None]
        winner = votes.sum(-1).argmax(1)
        return votes.gather(1, winner[:, None, None].expand(-1, 1, votes.shape[-1]))[:, 0]


def _squared_distances(first: Tensor, second: Tensor) -> Tensor:
    lengths = first.square().sum(-1)[..., None] + second.square().sum(-1)[..., None, :]
    return lengths - 2 * first @ second.transpose(-1, -2)


def _rigid_fit(source: Tensor, target: Tensor, weight: Tensor) -> Tensor:
    weight = (weight / weight.sum(1, keepdim=True))[..., None]
    start, end = (weight * source).sum(1), (weight * target).sum(1)
    moment = (weight * (target - end[:, None])).transpose(1, 2) @ (source - start[:, None])
    turn = [moment[:, 0, 0] + moment[:, 1, 1] + 1e-9, moment[:, 1, 0] - moment[:, 0, 1]]
    cos, sin = functional.normalize(torch.stack(turn, dim=1)).unbind(1)
    linear = torch.stack([cos, -sin, sin, cos], dim=1).reshape(-1, 2, 2)
    return torch.cat([linear, end[..., None] - linear @ start[..., None]], dim=2)


class AffineMatcher(Matcher):
    """Matches each cell nearby. A match's spread is its weight, so an edge fixes only its normal.

    Four channels (both images, then both discs) mean that the modalities differ.
    """

    reach: Tensor
    neighbours: Tensor

    def __init__(self, size: int, width: int, channels: int) -> None:
        super().__init__(size)
        self.encoder = _Encoder(width, multimodal=channels == 4)
        self.prior = nn.Parameter(torch.eye(6))
        steps, side = torch.arange(2 * _REACH + 1), len(self.axis)
        self.register_buffer("reach", (steps - _REACH) * self.pitch, persistent=False)
        rows = torch.arange(side)[:, None] + steps
        padded = rows[:, None, :, None] * (side + 2 * _REACH) + rows[None, :, None, :]
        self.register_buffer("neighbours", padded.reshape(1, side * side, -1), persistent=False)

    def taught(self, pair: Tensor, truth: Tensor) -> tuple[Tensor, Tensor]:
        """The matrices and the matching loss."""
        log_chances, weight, fixed_lit, moving_lit = self._correlate(pair)
        target = keypoint_transform(truth, self.cells[None])
        valid = fixed_lit * _lit_at(moving_lit, target)
        loss = self.matching_loss(log_chances, self.reach, target - self.cells, valid)
        return self._fit(log_chances.exp(), weight), loss

    def forward(self, pair: Tensor) -> Tensor:
        log_chances, weight, _, _ = self._correlate(pair)
        return self._fit(log_chances.exp(), weight)

    def _correlate(self, pair: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        sides = pair.reshape(pair.shape[0], -1, 2, *pair.shape[2:]).transpose(1, 2).flatten(0, 1)
        descriptors, weights, lit = self.encoder(sides)
        fixed, moving, fixed_lit, moving_lit = (
            descriptors[::2],
            descriptors[1::2],
            lit[::2],
            lit[1::2],
        )
        padded = functional.pad(moving, [_REACH] * 4).flatten(2)
        scores = fixed.flatten(2).transpose(1, 2) @ padded
        nearby = scores.gather(2, self.neighbours.expand(pair.shape[0], -1, -1))
        log_chances = (nearby * self.log_sharpness.exp()).log_softmax(-1)
        side = len(self.reach)
        log_chances = log_chances.reshape(-1, len(self.cells), side, side)
        weight = (weights[::2] * weights[1::2] * fixed_lit * moving_lit).flatten(1)
        return log_chances, weight, fixed_lit.flatten(1), moving_lit

    def _fit(self, chances: Tensor, weight: Tensor) -> Tensor:
        offsets = torch.cartesian_prod(self.reach, self.reach).flip(1) / self.pitch
        x, y = offsets.unbind(1)
        moments = chances.flatten(2) @ torch.stack([x, y, x * x, x * y, y * y], dim=1)
        dx, dy, xx, xy, yy = moments.unbind(-1)
        xx, xy, yy = xx - dx * dx + 0.15, xy - dx * dy, yy - dy * dy + 0.15
        precision = torch.stack([yy, -xy, -xy, xx], dim=-1) / (xx * yy - xy * xy)[..., None]
        precision = precision.reshape(-1, len(self.cells), 2, 2)
        shift = moments[..., :2]
        basis = functional.pad(self.cells, (0, 1), value=1.0)
        change = self._solve(precision * weight[..., None, None], shift, basis)
        misses = (basis @ change.transpose(1, 2) - shift).detach()
        surprise = (precision.detach() * misses[..., None] * misses[..., None, :]).sum((2, 3))
        change = self._solve(precision * (weight / (1 + surprise))[..., None, None], shift, basis)
        return change * self.pitch + torch.eye(2, 3, device=change.device)

    def _solve(self, precision: Tensor, shift: Tensor, basis: Tensor) -> Tensor:
        """Weighted least squares, by Gauss-Jordan elimination since ONNX has no solver."""
        products = (basis[:, :, None] * basis[:, None]).flatten(1)
        normal = (precision.flatten(2).transpose(1, 2) @ products).reshape(-1, 2, 2, 3, 3)
        identity = torch.eye(6, device=basis.device)
        normal = normal.transpose(2, 3).reshape(-1, 6, 6) + self.prior @ self.prior.T
        right = (precision * shift[..., None, :]).sum(-1).transpose(1, 2) @ basis
        system = torch.cat([normal + 1e-2 * identity, right.reshape(-1, 6, 1)], dim=2)
        for k in range(6):
            row = system[:, k : k + 1] / system[:, k : k + 1, k : k + 1]
            system = system - (system[:, :, k : k + 1] - identity[:, k : k + 1]) * row
        return system[:, :, 6].reshape(-1, 2, 3)
