"""A small U-Net over frequency and time, for power correction and for speech enhancement."""

from dataclasses import dataclass

from torch import Tensor, nn

from roomprint.separation import enhancement, power_model

BIN_STRIDE = 4  # bins merged at each of the two levels
OVERVIEW_WIDTH = 96
FREQUENCY_AXIS, TIME_AXIS = 2, 3
MAX_LOG_GAIN = 8.0


@dataclass(frozen=True, kw_only=True)
class UNetConfig:
    """Channel counts at the three resolutions, and the (frequency, time) dilations at the coarsest."""

    input_count: int
    output_count: int
    fine_width: int
    middle_width: int
    coarse_width: int
    dilations: tuple[tuple[int, int], ...]


POWER_CONFIG = UNetConfig(
    input_count=power_model.FEATURE_COUNT,
    output_count=1,
    fine_width=8,
    middle_width=32,
    coarse_width=48,
    dilations=((1, 1), (3, 2), (7, 1)),
)
ENHANCEMENT_CONFIG = UNetConfig(
    input_count=enhancement.FEATURE_COUNT,
    output_count=enhancement.OUTPUT_COUNT,
    fine_width=16,
    middle_width=48,
    coarse_width=64,
    dilations=((1, 1), (2, 2), (1, 4), (4, 8), (1, 16), (1, 1)),
)


def _build_convolution(width: int, dilation: tuple[int, int] = (1, 1)) -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(width, width, 3, padding=dilation, dilation=dilation), nn.ReLU(inplace=True)
    )


def _build_downsampler(input_width: int, output_width: int, frame_count: int) -> nn.Module:
    kernel, stride, padding = (BIN_STRIDE, frame_count), (BIN_STRIDE, 1), (0, frame_count // 2)
    return nn.Sequential(nn.Conv2d(input_width, output_width, kernel, stride, padding), nn.ReLU(inplace=True))


class _Upsampler(nn.Module):
    """A sub-pixel convolution along frequency."""

    def __init__(self, input_width: int, output_width: int) -> None:
        super().__init__()
        self.project = nn.Conv2d(input_width, BIN_STRIDE * output_width, 1)

    def forward(self, x: Tensor) -> Tensor:
        # ONNX Runtime copies whole rows if a transposition moves one axis and keeps the last.
        return self.project(x).unflatten(1, (BIN_STRIDE, -1)).movedim(1, 3).flatten(2, 3)


class _AxisPooling(nn.Module):
    """Global context: the mean along one axis, convolved along the other."""

    def __init__(self, width: int, axis: int) -> None:
        super().__init__()
        kernel = (1, 5) if axis == FREQUENCY_AXIS else (5, 1)
        self.axis = axis
        self.read = nn.Sequential(
            nn.Conv2d(width, OVERVIEW_WIDTH, kernel, padding="same"),
            nn.ReLU(inplace=True),
            nn.Conv2d(OVERVIEW_WIDTH, width, kernel, padding="same"),
        )

    def forward(self, x: Tensor) -> Tensor:
        return self.read(x.mean(self.axis, keepdim=True))


class UNet(nn.Module):
    """Maps (batch, inputs, bins, frames) to (batch, outputs, bins, frames). `bins` is a multiple of 16."""

    def __init__(self, config: UNetConfig) -> None:
        super().__init__()
        fine, middle, coarse = config.fine_width, config.middle_width, config.coarse_width
        self.down = nn.ModuleList(
            [
                _build_downsampler(config.input_count, middle, 3),
                _build_downsampler(middle, coarse, 1),
            ]
        )
        first, second, *rest = (_build_convolution(coarse, dilation) for dilation in config.dilations)
        self.context = nn.ModuleList(
            [first, _AxisPooling(coarse, FREQUENCY_AXIS), second, _AxisPooling(coarse, TIME_AXIS), *rest]
        )
        self.up = nn.ModuleList([_Upsampler(coarse, middle), _Upsampler(middle, fine)])
        self.middle = _build_convolution(middle)
        self.fine = nn.Conv2d(config.input_count, fine, 1)
        self.out = nn.Conv2d(fine, config.output_count, 1, bias=False)
        nn.init.normal_(self.out.weight, std=0.05)  # training starts near the classical estimate

    def forward(self, features: Tensor) -> Tensor:
        """Return the outputs in float32."""
        middle = self.down[0](features)
        coarse = self.down[1](middle)
        for layer in self.context:
            coarse = coarse + layer(coarse)
        middle = middle + self.middle(middle + self.up[0](coarse))
        return self.out((self.fine(features) + self.up[1](middle)).relu()).float()


class PowerNetwork(UNet):
    """Maps (sources, features, bins, frames) to log gains on the powers, (sources, bins, frames)."""

    def __init__(self) -> None:
        super().__init__(POWER_CONFIG)

    def forward(self, features: Tensor) -> Tensor:
        """Return the log gains, limited to `MAX_LOG_GAIN` in magnitude."""
        return super().forward(features)[:, 0].clamp(-MAX_LOG_GAIN, MAX_LOG_GAIN)
