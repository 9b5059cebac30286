"""The baseline: a network's weights run through torch's stock layers, in NCDHW, never tuned.

It shares no code with `model.kernels`, so the tests use it as the reference too.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from model.network import BiSegMamba, decoder, encoder, head, layers, local, residual, toom
from model.network.mamba import Mamba

_ACTIVATIONS = {"none": lambda x: x, "relu": F.relu, "leaky": F.leaky_relu, "gelu": F.gelu}


def stock_network(network: BiSegMamba) -> nn.Module:
    return _Stock(network)


class _Stock(nn.Module):
    def __init__(self, network: BiSegMamba) -> None:
        super().__init__()
        self.network = network

    def forward(self, image: Tensor) -> Tensor:
        net, skips = self.network, []
        shallow = _run(net.stem.conv2, _run(net.stem.conv1, image))
        x = _run(net.stem.down1, shallow)
        x = _run(net.stem.down2, x + _run(net.stem.refine, x))
        for stage in net.stages:
            x = _chain(x, stage.merge, stage.local, stage.scans)
            skips.append(_run(stage.skip, x))
        x = skips.pop()
        for block in net.decoder:
            x = _join(block, x, skips.pop())
        return _run(net.classify, _join(net.head, x, shallow))


def _chain(x: Tensor, *modules: nn.Module) -> Tensor:
    for module in modules:
        x = _run(module, x)
    return x


def _run(m: nn.Module, x: Tensor) -> Tensor:
    if isinstance(m, nn.ConvTranspose3d):
        return F.conv_transpose3d(x, m.weight, stride=m.stride)
    if isinstance(m, nn.Conv3d):
        padding = [m.dilation[0] * (side // 2) for side in m.kernel_size]
        return F.conv3d(x, m.weight, m.bias, m.stride, padding, m.dilation, m.groups)
    if isinstance(m, nn.Linear):
        return F.conv3d(x, m.weight[..., None, None, None], m.bias)
    if isinstance(m, layers.Norm):
        gain, bias = (m.weight, m.bias) if m.affine else (None, None)
        return _ACTIVATIONS[m.act](F.instance_norm(x, weight=gain, bias=bias))
    if isinstance(m, layers.Excitation):
        return x * _run(m.expand, _run(m.squeeze, x.mean((2, 3, 4), True)).relu()).sigmoid()
    if isinstance(m, residual.ExcitedSum):
        return m.gamma[:, None, None, None] * _run(m.excitation, x)
    if isinstance(m, residual.Refine):
        return x + _chain(F.gelu(F.instance_norm(x)), m.depthwise, m.pointwise)
    if isinstance(m, residual.ResidualBlock):
        return F.leaky_relu(_chain(x, m.first, m.second) + _run(m.shortcut, x))
    if isinstance(m, local.Mixer):
        return x + _chain(sum(_run(branch, x) for branch in m.branches), m.refine, m.sum)
    if isinstance(m, local.Hybrid):
        context = _run(m.norm, sum(_run(scale, x) for scale in m.context))
        return x + _chain(torch.cat([_run(m.near, x), context], 1), m.fuse, m.sum)
    if isinstance(m, local.LargeKernel):
        return _run(m.excitation, _run(m.deep, x) + _run(m.short, x) + x)
    if isinstance(m, encoder.PatchMerging):
        (b, c, d, h, w), (p, q, r) = x.shape, m.cell
        cells = x.view(b, c, d // p, p, h // q, q, w // r, r).permute(0, 1, 3, 5, 7, 2, 4, 6)
        return _run(m.reduce, cells.flatten(1, 4))
    if isinstance(m, encoder.Skip):
        return _chain(F.gelu(_run(m.expand, F.instance_norm(x))), m.reduce, m.block)
    if isinstance(m, toom.TriOrientedMamba):
        return x + _fuse(m.fusion, [_view(m, x, view) for view in range(3)])
    assert isinstance(m, layers.Unit | nn.Sequential | nn.Identity)
    return _chain(x, *m.children())


def _join(m: nn.Module, x: Tensor, skip: Tensor) -> Tensor:
    if isinstance(m, head.Head):
        x = _chain(x, m.up1, m.refine1, m.up2, m.refine2)
        return _chain(torch.cat([x, skip], 1), m.fuse, m.smooth)
    x = _run(m.up, x)
    if isinstance(m, decoder.UnetrUpBlock):
        return _run(m.block, torch.cat([x, skip], 1))
    attention = _run(m.attention, F.relu(_run(m.gate_up, x) + _run(m.gate_skip, skip))).sigmoid()
    return _chain(torch.cat([x, skip * (1 + m.gamma * attention)], 1), m.fuse, m.smooth, m.refine)


def _view(m: toom.TriOrientedMamba, x: Tensor, view: int) -> Tensor:
    axes = ((0, 1, 2, 3, 4), (0, 1, 3, 2, 4), (0, 1, 4, 3, 2))[view]
    turned = x.permute(axes)
    tokens = m.norm(turned.flatten(2).mT)
    if m.direction == "forward":
        y = _mamba(m.mamba, tokens)
    else:
        ahead, back = _mamba(m.mamba, torch.cat([tokens, tokens.flip(1)])).chunk(2)
        shares = m.direction_logits[view].softmax(0) if m.direction == "learned" else (0.5, 0.5)
        y = shares[0] * ahead + shares[1] * back.flip(1)
    return y.mT.reshape(turned.shape).permute(axes)


def _fuse(m: toom.DirectionalFusion | None, views: list[Tensor]) -> Tensor:
    if m is None:
        return sum(views)
    scores = _run(m.score, F.gelu(_run(m.summarise, torch.cat(views, 1).mean((2, 3, 4), True))))
    weighed = torch.stack(views, 1) * scores.unflatten(1, (3, -1)).softmax(1)
    return _chain(weighed.flatten(1, 2), m.mix, m.sum)


def _mamba(m: Mamba, tokens: Tensor) -> Tensor:
    x, z = F.linear(tokens, m.in_proj.weight).chunk(2, -1)
    u = F.silu(m.conv1d(F.pad(x.mT, (3, 0)))).mT
    low_rank, b, c = m.x_proj(u).split([m.dt_proj.in_features, 16, 16], -1)
    scan = _opaque_scan if torch.compiler.is_compiling() else _scan
    y = scan(u, F.softplus(m.dt_proj(low_rank).float()), -m.A_log.exp(), b, c)
    return F.linear((y + m.D * u) * F.silu(z), m.out_proj.weight)


def _scan(u: Tensor, step: Tensor, a: Tensor, b: Tensor, c: Tensor) -> Tensor:
    """On a GPU anyone would use a fused scan, so the baseline gets ours."""
    if u.dtype == torch.float16 and u.is_cuda:
        from model.kernels.selective_scan.recurrence import recur

        return recur(u, step, a, b, c).contiguous()
    return stepwise_scan(u, step, a, b, c)


# A graph break inside `_run`'s loops would leave most of a compiled baseline eager.
_opaque_scan = torch.library.custom_op("stock::scan", _scan, mutates_args=())
_opaque_scan.register_fake(lambda u, *_: u.new_empty(u.shape))


def stepwise_scan(u: Tensor, step: Tensor, a: Tensor, b: Tensor, c: Tensor) -> Tensor:
    state, outputs = 0.0, []
    for u_t, step_t, b_t, c_t in zip(*(x.unbind(1) for x in (u, step, b, c)), strict=True):
        state = (step_t[..., None] * a).exp() * state + (step_t * u_t)[..., None] * b_t[:, None]
        outputs.append((state * c_t[:, None]).sum(-1))
    return torch.stack(outputs, 1)
