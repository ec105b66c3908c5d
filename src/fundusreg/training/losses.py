"""The papers' losses. Matrices are (N, 2, 3), and take fixed to moving unit coordinates."""

import torch
from torch import Tensor
from torch.nn import functional


def dice_loss(first: Tensor, second: Tensor, *, smooth: float = 1e-6) -> Tensor:
    """Luo's equation 11, averaged over the batch. `smooth` is a share of the frame."""
    shared, total = (first * second).mean((1, 2, 3)), (first + second).mean((1, 2, 3))
    return 1 - ((2 * shared + smooth) / (total + smooth)).mean()


def parameter_rmse(matrix: Tensor, truth: Tensor) -> Tensor:
    """Luo's equation 10."""
    return torch.linalg.vector_norm(matrix - truth) / len(matrix) ** 0.5


def keypoint_transform(matrix: Tensor, points: Tensor) -> Tensor:
    """Peng's equation 1: (N, K, 2) fixed points to the moving image."""
    return points @ matrix[:, :, :2].transpose(1, 2) + matrix[:, None, :, 2]


def keypoint_rmse(matrix: Tensor, fixed: Tensor, moving: Tensor, size: int) -> Tensor:
    """Peng's equation 2, in the pixels of a moving image `size` wide."""
    misses = (keypoint_transform(matrix, fixed) - moving) * (size / 2)
    return torch.linalg.vector_norm(misses, dim=(1, 2)).mean() / fixed.shape[1] ** 0.5


def resampled(moving: Tensor, matrix: Tensor) -> Tensor:
    """The spatial transform layer: (N, C, H, W) moving images on the fixed grid."""
    grid = functional.affine_grid(matrix, list(moving.shape), align_corners=False)
    return functional.grid_sample(moving, grid, align_corners=False)


def lncc_loss(fixed: Tensor, warped: Tensor) -> Tensor:
    """One less the squared correlation in 9×9 windows."""
    from monai.losses.image_dissimilarity import LocalNormalizedCrossCorrelationLoss

    return 1 + LocalNormalizedCrossCorrelationLoss(spatial_dims=2, kernel_size=9)(warped, fixed)
