"""Train a network that tells which way a stroke runs. Needs torch; writes both input files."""

from collections import OrderedDict

import numpy as np
import torch
from torch import nn
from torch.ao.quantization import PerChannelMinMaxObserver


def pictures(count: int) -> tuple[torch.Tensor, torch.Tensor]:
    """Return noisy 8x8 pictures of horizontal, vertical, falling and rising strokes."""
    labels = torch.arange(count) % 4
    y, x = torch.meshgrid(torch.arange(8), torch.arange(8), indexing="ij")
    distances = torch.stack([y - 4, x - 4, y - x, y + x - 7])[labels]
    strokes = distances == torch.randint(-2, 3, (count, 1, 1))
    return (strokes + 0.2 * torch.randn(count, 8, 8))[:, None], labels


def round_to_int8(weight: torch.Tensor) -> None:
    observer = PerChannelMinMaxObserver(dtype=torch.qint8, qscheme=torch.per_channel_symmetric)
    observer(weight)
    scales, zeros = observer.calculate_qparams()
    weight.copy_(torch.quantize_per_channel(weight, scales, zeros, 0, torch.qint8).dequantize())


torch.manual_seed(0)
net = nn.Sequential(
    OrderedDict(
        conv=nn.Conv2d(1, 16, 3, bias=False),
        norm=nn.BatchNorm2d(16),
        relu=nn.ReLU(),
        pool=nn.AdaptiveAvgPool2d(1),
        flatten=nn.Flatten(),
        fc=nn.Linear(16, 4),
    )
)
optimizer = torch.optim.Adam(net.parameters(), lr=0.02)
for _ in range(300):
    images, labels = pictures(64)
    optimizer.zero_grad()
    nn.functional.cross_entropy(net(images), labels).backward()
    optimizer.step()
torch.save({"state_dict": net.state_dict(), "optimizer": optimizer.state_dict()}, "best.ckpt")

# The golden scores come from PyTorch's own folding and quantising, so they check bakein's.
with torch.no_grad():
    net.eval()
    net.conv, net.norm = nn.utils.fuse_conv_bn_eval(net.conv, net.norm), nn.Identity()
    round_to_int8(net.conv.weight)
    round_to_int8(net.fc.weight)
    images, _ = pictures(4)
    np.savez("golden.npz", images=images[:, 0].numpy(), scores=net(images).numpy())
