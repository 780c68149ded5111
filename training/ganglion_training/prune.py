"""Measures what the tuned model can do without, and takes it away."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import torch

from .examples import Batch, questions_of
from .scorer import Scorer
from .train import loss_of

LAYER_SHARE = 0.625
CHANNEL_SHARE = 0.9
CHANNEL_BLOCK = 64
CUTS_TRIED = 4


@dataclass(frozen=True)
class Mask:
    """The feed-forward channels to keep, for each layer to keep."""

    channels: dict[int, list[int]]

    def apply(self, scorer: Scorer) -> None:
        scorer.keep_layers(list(self.channels))
        for index, kept in self.channels.items():
            gate = torch.zeros(scorer.config.intermediate_size, device=scorer.device)
            gate[kept] = 1
            scorer.layers[index].mlp.down_proj.register_forward_pre_hook(partial(_gated, gate))


def _gated(gate: torch.Tensor, _module: Any, inputs: tuple[torch.Tensor]) -> torch.Tensor:
    return inputs[0] * gate.to(inputs[0].dtype)


def _readout_error(scorer: Scorer, batches: list[Batch]) -> float:
    """Leave-one-out error of a linear readout: what further training could get back."""
    with torch.no_grad():
        states = torch.cat([scorer.states(batch) for batch in batches]).cpu()
    answers = torch.tensor([q.answer for batch in batches for q in questions_of(batch)])
    targets = torch.nn.functional.one_hot(answers).float()
    states = (states - states.mean(0)) / (states.std(0) + 1e-6)
    inverse = torch.linalg.inv(states @ states.T / states.shape[1] + 0.1 * torch.eye(len(states)))
    residuals = inverse @ (targets - targets.mean(0)) / inverse.diagonal()[:, None]
    return float(residuals.square().sum(1).mean())


def _choose_layers(scorer: Scorer, batches: list[Batch]) -> list[int]:
    """Tries cutting one run of layers at several depths in the upper part."""
    total = len(scorer.layers)
    kept = round(LAYER_SHARE * total)
    errors: dict[tuple[int, ...], float] = {}
    for start in range(kept, kept // 2, -max(1, kept // 2 // CUTS_TRIED))[:CUTS_TRIED]:
        layers = (*range(start), *range(start + total - kept, total))
        scorer.keep_layers(layers)
        errors[layers] = _readout_error(scorer, batches)
        print(f"without {total - kept} layers from {start}: error {errors[layers]:.3f}", flush=True)
    return list(min(errors.items(), key=lambda item: item[1])[0])


def _channel_importance(scorer: Scorer, batches: list[Batch]) -> dict[int, torch.Tensor]:
    """The squared change in loss that closing each channel would bring, to first order."""
    width = scorer.config.intermediate_size
    gates = {i: torch.ones(width, device=scorer.device, requires_grad=True) for i in scorer.kept}
    hooks = [
        scorer.layers[index].mlp.down_proj.register_forward_pre_hook(partial(_gated, gate))
        for index, gate in gates.items()
    ]
    importance = {index: torch.zeros(width) for index in gates}
    for batch in batches:
        loss = torch.stack(list(map(loss_of, questions_of(batch), scorer.score(batch)))).mean()
        gradients = torch.autograd.grad(loss, list(gates.values()))
        for index, gradient in zip(gates, gradients, strict=True):
            importance[index] += gradient.cpu().square()
    for hook in hooks:
        hook.remove()
    return importance


def measure_mask(scorer: Scorer, notes: list[Batch], mixed: list[Batch]) -> Mask:
    scorer.keep_layers(_choose_layers(scorer, notes))
    width = scorer.config.intermediate_size
    kept = min(width, round(CHANNEL_SHARE * width / CHANNEL_BLOCK) * CHANNEL_BLOCK)
    return Mask(
        {
            index: sorted(importance.topk(kept).indices.tolist())
            for index, importance in _channel_importance(scorer, mixed).items()
        }
    )


def input_importance(scorer: Scorer, batches: list[Batch]) -> dict[str, torch.Tensor]:
    """Each projection's mean squared input by column: the importance matrix for quantizing."""
    sums: dict[str, torch.Tensor] = {}

    def record(name: str, _module: Any, inputs: tuple[torch.Tensor]) -> None:
        # The first token's few huge activations would drown out every other token's.
        squares = inputs[0][0, 1:].float().square().mean(0).cpu()
        sums[name] = sums.get(name, 0) + squares / len(batches)

    hooks = [
        module.register_forward_pre_hook(partial(record, name))
        for name, module in scorer.projections().items()
    ]
    for batch in batches:
        scorer.logits(batch)
    for hook in hooks:
        hook.remove()
    return sums
