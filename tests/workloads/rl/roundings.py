"""Makes an SB3 model round just where Levada does: to bf16 on the large path, and to TF32 in squads."""

import dataclasses

import torch

THIN_INPUTS, THIN_OUTPUTS = 32, 8  # As in layers.cl.


@dataclasses.dataclass(frozen=True)
class Place:
    """A layer's place in its network. Thin layers are sweeps, which read float32; the others are products."""

    activation: type | None  # None for the last layer.
    first: bool
    thin_inputs: bool
    thin_outputs: bool  # Of a last layer.
    before_thin_outputs: bool
    thin_action: bool
    twice: bool  # The product is rounded before its bias is added, as cuBLASLt does for some shapes.


def rounded(tensor, wanted=True):
    return tensor.bfloat16().float() if wanted else tensor


class Dense(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, weight, bias, place):
        product, hidden = not (place.thin_inputs or place.thin_outputs), place.activation is not None
        y = rounded(rounded(x, product) @ rounded(weight, product).T, product and hidden and place.twice)
        y = y + rounded(bias, product and hidden)
        if hidden:
            y = rounded(place.activation()(rounded(y, product)))
        ctx.place = place
        ctx.save_for_backward(x, weight, y)
        return y

    @staticmethod
    def backward(ctx, gradient):
        place, (x, weight, y) = ctx.place, ctx.saved_tensors
        if place.activation is not None:
            slope = 1 - y * y if place.activation is torch.nn.Tanh else y > 0
            gradient = rounded(gradient, not place.before_thin_outputs) * slope
        product = not (place.thin_outputs or (place.first and place.thin_inputs))
        of_weight = rounded(gradient, product).T @ rounded(x, product)
        product = not (place.thin_outputs or (place.first and place.thin_action))
        return rounded(gradient, not place.thin_outputs) @ rounded(weight, product), of_weight, gradient.sum(0), None


def round_network(hidden, heads, action, twice):
    """`hidden` has each Linear and then its activation, and `heads` together are the last layer."""
    if not hidden:
        return
    thin = sum(head.out_features for head in heads) <= THIN_OUTPUTS
    for layer, activation in [*zip(hidden[::2], hidden[1::2], strict=True), *((head, None) for head in heads)]:
        place = Place(
            activation=activation and type(activation),
            first=layer is hidden[0],
            thin_inputs=layer.in_features <= THIN_INPUTS,
            thin_outputs=thin and not activation,
            before_thin_outputs=thin and layer is hidden[-2],
            thin_action=action <= THIN_OUTPUTS,
            twice=twice,
        )
        layer.forward = lambda x, layer=layer, place=place: Dense.apply(x, layer.weight, layer.bias, place)
        if activation:
            activation.forward = lambda x: x


def round_to_bf16(model, twice=False):
    action = model.action_space.shape[0] if model.action_space.shape else 1
    for name, module in model.policy.named_modules():
        if name == "actor.latent_pi":
            if not model.use_sde:
                round_network(list(module), [model.actor.mu, model.actor.log_std], action, twice)
        elif isinstance(module, torch.nn.Sequential):
            last = max(i for i, layer in enumerate(module) if isinstance(layer, torch.nn.Linear))
            round_network(list(module)[:last], [module[last]], action, twice)


def round_to_bf16_twice(model):
    round_to_bf16(model, twice=True)


def as_tf32(tensor):
    return ((tensor.contiguous().view(torch.int32) + 0x1000) & ~0x1FFF).view(torch.float32)


class DenseTF32(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, weight, bias):
        ctx.save_for_backward(as_tf32(x), as_tf32(weight))
        return as_tf32(x) @ as_tf32(weight).T + bias

    @staticmethod
    def backward(ctx, gradient):
        x, weight = ctx.saved_tensors
        return as_tf32(gradient) @ weight, as_tf32(gradient).T @ x, gradient.sum(0)


def round_to_tf32(model):
    for layer in model.policy.modules():
        if isinstance(layer, torch.nn.Linear):
            layer.forward = lambda x, layer=layer: DenseTF32.apply(x, layer.weight, layer.bias)
