"""Layers, and the classifier: convolutions with bounded outputs, which become 8-bit without calibration."""

import torch
from torch import Tensor, nn
from torch.nn import functional

STEM_PX = 4
INPUT_MIDDLE, INPUT_SPREAD = 128, 64
ACTIVATION_LIMIT = 6.0
WEIGHT_LEVELS = 63  # 7 bits: with 8, x86 processors without VNNI overflow when they add two products


class Convolution(nn.Conv2d):
    """Once `rounded`, it learns with the integer weights that it will be exported with."""

    rounded = False

    def weight_steps(self) -> Tensor:
        return self.weight.detach().abs().amax((1, 2, 3), keepdim=True).clamp_min(1e-8) / WEIGHT_LEVELS

    def forward(self, features: Tensor) -> Tensor:
        weight = self.weight
        if self.rounded:
            steps = self.weight_steps()
            weight = weight + ((weight / steps).round() * steps - weight).detach()
        return functional.conv2d(features, weight, self.bias, self.stride, self.padding, self.dilation)


class Layer(nn.Sequential):
    def __init__(self, inputs: int, outputs: int, size: int = 3, stride: int = 1, dilation: int = 1) -> None:
        super().__init__(
            Convolution(inputs, outputs, size, stride, size // 2 * dilation, dilation, bias=False),
            nn.BatchNorm2d(outputs, momentum=0.03),
            nn.ReLU6(inplace=True),
        )


def pixel_blocks(pictures: Tensor) -> Tensor:
    """Each block of pixels becomes the channels of one place; a strided convolution does the same more slowly."""
    count, height, width, _ = pictures.shape
    words = pictures.reshape(count, height // STEM_PX, STEM_PX, width // STEM_PX, -1).view(torch.int32)
    return words.transpose(2, 3).flatten(3).contiguous().view(torch.uint8)


def scaled(pictures: Tensor) -> Tensor:
    kind = torch.bfloat16 if torch.is_autocast_enabled("cpu") else torch.float32
    return pictures.permute(0, 3, 1, 2).to(kind).sub_(INPUT_MIDDLE).div_(INPUT_SPREAD)


class ClassifierNetwork(nn.Module):
    """N x side x side x 3 bytes in; N x classes logits out. Its work hardly grows with the side."""

    def __init__(self, side_px: int, class_count: int) -> None:
        super().__init__()
        self.in_blocks = side_px > 64
        self.body = nn.Sequential(
            Layer(3 * STEM_PX**2, 32, 1) if self.in_blocks else Layer(3, 32, stride=2),
            Layer(32, 48, stride=2),
            Layer(48, 48),
            Layer(48, 96, stride=2),
            Layer(96, 96),
            Layer(96, 128, stride=2),
            Layer(128, 128),
        )
        self.head = Convolution(128, class_count, 1)
        self.to(memory_format=torch.channels_last)

    def forward(self, pictures: Tensor) -> Tensor:
        return self.head(self.body(scaled(pixel_blocks(pictures) if self.in_blocks else pictures))).float().mean((2, 3))
