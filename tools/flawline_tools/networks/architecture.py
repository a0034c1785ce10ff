"""The two networks: plain convolutions with bounded outputs, which turn into 8-bit integers without calibration."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from flawline.methods.detector.cells import CLASSES, HEAT
from flawline_tools.train.detector.recipe import Shape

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


class DetectorNetwork(nn.Module):
    """N x H x W x 3 bytes in; N x H/8 x W/8 cells out, laid out as `flawline.methods.detector.cells` says."""

    def __init__(self, shape: Shape, class_count: int) -> None:
        super().__init__()
        self.fine = nn.Sequential(
            Layer(3 * STEM_PX**2, shape.stem, 1), Layer(shape.stem, shape.fine, stride=2), Layer(shape.fine, shape.fine)
        )
        self.coarse = nn.Sequential(
            Layer(shape.fine, shape.coarse, stride=2),
            *(Layer(shape.coarse, shape.coarse, dilation=dilation) for dilation in shape.dilations),
            Layer(shape.coarse, 4 * shape.fine, 1),
        )
        self.merge = nn.Sequential(Layer(2 * shape.fine, shape.fine, 1), Layer(shape.fine, shape.head))
        self.head = Convolution(shape.head, CLASSES.start + class_count, 1)
        nn.init.normal_(self.head.weight, std=0.02)
        nn.init.zeros_(self.head.bias)
        self.head.bias.data[HEAT] = -4  # defects are rare
        self.to(memory_format=torch.channels_last)

    def forward(self, pictures: Tensor) -> Tensor:
        fine = self.fine(scaled(_blocks(pictures)))
        coarse = spread(self.coarse(fine))
        return self.head(self.merge(torch.cat([fine, coarse], 1))).permute(0, 2, 3, 1)


def _blocks(pictures: Tensor) -> Tensor:
    """Each block of pixels becomes the channels of one place; a strided convolution does the same more slowly."""
    count, height, width, _ = pictures.shape
    words = pictures.reshape(count, height // STEM_PX, STEM_PX, width // STEM_PX, -1).view(torch.int32)
    return words.transpose(2, 3).flatten(3).view(torch.uint8)


def spread(features: Tensor) -> Tensor:
    """Twice the rows and columns, each filled from a quarter of the channels."""
    count, channels, rows, columns = features.shape
    halves = features.permute(0, 2, 3, 1).reshape(count, rows, columns, 2, channels // 2)
    return halves.transpose(2, 3).reshape(count, 2 * rows, 2 * columns, channels // 4).permute(0, 3, 1, 2)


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
        return self.head(self.body(scaled(_blocks(pictures) if self.in_blocks else pictures))).float().mean((2, 3))
