"""Exports a network of each well-known family to ONNX, with made-up weights and a symbolic batch.

    python families.py FOLDER [NAME]... [--full] [--exporter dynamo] [--bare]

test_families.py takes such a folder as LEVADA_TEST_MODELS. `--bare` leaves out the weights that it can draw again,
which makes the files small enough to take to a machine without torchvision.
"""

import argparse
import warnings
from pathlib import Path

import onnx
import torch
from made_up import draw_pictures, draw_weights, strip_weights
from torch import nn
from torchvision import models


class TinyYolo(nn.Module):
    """Version 3: the trunk of version 2, with a pool that pads one side only, and a second head on a larger map."""

    def __init__(self, width):
        super().__init__()
        early = [self.unit(3, width)]
        for doubling in range(4):
            early += [nn.MaxPool2d(2), self.unit(width << doubling, width << doubling + 1)]
        self.early = nn.Sequential(*early)
        self.late = nn.Sequential(
            nn.MaxPool2d(2),
            self.unit(16 * width, 32 * width),
            nn.ZeroPad2d((0, 1, 0, 1)),
            nn.MaxPool2d(2, stride=1),
            self.unit(32 * width, 64 * width),
            self.unit(64 * width, 16 * width, 1),
        )
        self.coarse = nn.Sequential(self.unit(16 * width, 32 * width), nn.Conv2d(32 * width, 255, 1))
        self.widen = nn.Sequential(self.unit(16 * width, 8 * width, 1), nn.Upsample(scale_factor=2))
        self.fine = nn.Sequential(self.unit(24 * width, 16 * width), nn.Conv2d(16 * width, 255, 1))

    @staticmethod
    def unit(channels, filters, kernel=3):
        convolution = nn.Conv2d(channels, filters, kernel, padding=kernel // 2, bias=False)
        return nn.Sequential(convolution, nn.BatchNorm2d(filters), nn.LeakyReLU(0.1))

    def forward(self, pictures):
        early = self.early(pictures)
        late = self.late(early)
        return self.coarse(late), self.fine(torch.cat([self.widen(late), early], 1))


class LocalResponse(torch.autograd.Function):
    """As ONNX's own operator, which the first AlexNet has and PyTorch does not write."""

    @staticmethod
    def forward(_, values):
        return nn.functional.local_response_norm(values, 5, alpha=0.1)

    @staticmethod
    def symbolic(graph, values):
        return graph.op("LRN", values, size_i=5, alpha_f=0.1)


def changed(network, **parts):
    for name, part in parts.items():
        setattr(network, name, part)
    return network


def narrow_head(features):
    return nn.Sequential(nn.Linear(features, 64), nn.ReLU(), nn.Dropout(), nn.Linear(64, 100))


def small_vgg():
    features = models.vgg.make_layers([16, 16, "M", 32, 32, "M", 64, 64, "M"])
    with torch.device("meta"):
        whole = models.VGG(features, init_weights=False)
    return changed(whole, classifier=narrow_head(64 * 7 * 7))


def small_alexnet():
    with torch.device("meta"):
        whole = models.AlexNet()
    for rectifier in whole.features[1], whole.features[4]:
        rectifier.register_forward_hook(lambda _module, _inputs, output: LocalResponse.apply(output))
    return changed(whole, classifier=narrow_head(256 * 6 * 6)).to_empty(device="cpu")


def googlenet(*left_out):
    return changed(models.GoogLeNet(aux_logits=False, init_weights=False), **dict.fromkeys(left_out, nn.Identity()))


def inception_v3(*left_out):
    return changed(models.Inception3(aux_logits=False, init_weights=False), **dict.fromkeys(left_out, nn.Identity()))


def shallow(network, most):
    """Keeps so many blocks of each stage."""
    stages = [stage[:most] for stage in network.features[1:-1]]
    return changed(network, features=nn.Sequential(network.features[0], *stages, network.features[-1]))


# Each is a maker and the side of its pictures. The small ones keep every kind of layer, and repeat them less.
SMALL = {
    "resnet": (lambda: models.ResNet(models.resnet.BasicBlock, [2, 1, 1, 1]), 64),
    "resnext": (lambda: models.ResNet(models.resnet.Bottleneck, [1, 2, 1, 1], groups=4, width_per_group=8), 64),
    "vgg": (small_vgg, 56),
    "alexnet": (small_alexnet, 224),
    "googlenet": (lambda: googlenet("inception4b", "inception4c", "inception5a"), 67),
    "inception_v3": (lambda: inception_v3("Mixed_5d", "Mixed_6c", "Mixed_6d", "Mixed_6e", "Mixed_7c"), 107),
    "squeezenet": (models.squeezenet1_1, 70),
    "densenet": (lambda: models.DenseNet(12, (2, 4, 3, 2), 24), 64),
    "shufflenet": (lambda: models.ShuffleNetV2([2, 3, 2], [24, 48, 96, 192, 256]), 64),
    "mobilenet_v2": (lambda: models.mobilenet_v2(width_mult=0.5), 64),
    "mobilenet_v3": (models.mobilenet_v3_small, 64),
    "efficientnet": (lambda: shallow(models.efficientnet_b0(), 2), 64),
    "tiny_yolo": (lambda: TinyYolo(4), 96),
    "vit": (lambda: models.VisionTransformer(48, 8, 2, 3, 48, 96), 48),
}
FULL = {
    "resnet18": (models.resnet18, 224),
    "resnet50": (models.resnet50, 224),
    "vgg16": (lambda: models.vgg16(init_weights=False), 224),
    "alexnet": (models.alexnet, 224),
    "googlenet": (googlenet, 224),
    "inception_v3": (inception_v3, 299),
    "squeezenet1_1": (models.squeezenet1_1, 224),
    "densenet121": (models.densenet121, 224),
    "shufflenet_v2": (models.shufflenet_v2_x1_0, 224),
    "mobilenet_v2": (models.mobilenet_v2, 224),
    "mobilenet_v3": (models.mobilenet_v3_large, 224),
    "efficientnet_b0": (models.efficientnet_b0, 224),
    "tiny_yolo": (lambda: TinyYolo(16), 416),
    "vit_b_16": (models.vit_b_16, 224),
}


@torch.no_grad()
def make_up(network, pictures):
    """Draws the weights, and fits the batch norms to the pictures, so that the outputs depend on the input."""
    for name, parameter in network.named_parameters():
        values = torch.from_numpy(draw_weights(name, tuple(parameter.shape)))
        parameter.copy_(values + 1 if parameter.ndim == 1 and name.endswith("weight") else values)
    norms = [module for module in network.eval().modules() if isinstance(module, nn.BatchNorm2d)]
    for norm in norms:
        norm.train().momentum = 1
    network(pictures)
    for norm in norms:
        # A channel that these pictures leave still would magnify every rounding.
        norm.eval().running_var += 0.05 * norm.running_var.mean()


def export(network, pictures, path, exporter):
    """The script exporter leaves batch norms and constants to be folded; dynamo, PyTorch's default, folds them."""
    if exporter == "dynamo":
        options = {"dynamic_shapes": ({0: "batch"},), "external_data": False, "verbose": False}
    else:
        options = {"dynamic_axes": {"pictures": {0: "batch"}}, "opset_version": 17, "do_constant_folding": False}
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(network, (pictures,), path, input_names=["pictures"], dynamo=exporter == "dynamo", **options)


def write(family, path, exporter):
    maker, side = family
    network, pictures = maker(), torch.from_numpy(draw_pictures(4, side, seed=0))
    make_up(network, pictures)
    export(network, pictures[:2], path, exporter)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--full", action="store_true", help="the networks as published")
    parser.add_argument("--exporter", choices=["script", "dynamo"], default="script")
    parser.add_argument("--bare", action="store_true")
    given = parser.parse_args()
    families = FULL if given.full else SMALL
    given.folder.mkdir(parents=True, exist_ok=True)
    for name in given.names or families:
        path = given.folder / f"{name}.onnx"
        write(families[name], path, given.exporter)
        if given.bare:
            onnx.save(strip_weights(onnx.load(path)), path)


if __name__ == "__main__":
    main()
