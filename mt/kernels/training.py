"""The stand-in for `mt.training.step.backpropagate`. Each core takes a part of the batch through a replica."""

from collections.abc import Callable
from functools import partial
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor, nn

from mt.kernels import autograd
from mt.kernels.gradients import logits_to_gradient
from mt.kernels.packing import AttentionLayout, Packed, packed_forward
from mt.kernels.processor import keep_freed_memory
from mt.kernels.replacing import with_replaced_modules
from mt.model.layers import CrossAttention, Embed, FeedForward, Residual, SelfAttention
from mt.model.transformer import OutputLayer, Transformer
from mt.workers import parallel_map

PART_TOKENS = 1500  # in a larger part, the states of a layer no longer stay in the processor's cache


class LossSettings(Protocol):
    @property
    def label_smoothing(self) -> float: ...

    @property
    def consistency(self) -> float: ...

    @property
    def views(self) -> int: ...


class KernelGradients:
    def __init__(
        self,
        transformer: Transformer,
        settings: LossSettings,
        in_8_bits: bool,
        workers: int,
        factor_for_dropout: bool = False,
    ) -> None:
        keep_freed_memory()
        self.transformer, self.settings, self.in_8_bits = transformer, settings, in_8_bits
        self.views = settings.views
        self.matrices = [module.weight for module in transformer.modules() if isinstance(module, nn.Linear)]
        self.replicas = [Replica(transformer, factor_for_dropout) for _ in range(workers)]
        self.table_gradients: dict[Tensor, Tensor] = {
            table: torch.zeros_like(table) for table in transformer.embeddings
        }

    def backpropagate(self, batch: Any, pieces: Tensor, offsets: Tensor, scale: float | Tensor, seed: int) -> Tensor:
        """Unlike the plain one, it takes a whole batch however large, and replaces the gradients."""
        with torch.no_grad():
            output = self.transformer.output_layer(pieces, offsets)
        matrices = [output.weight, *self.matrices] if self.in_8_bits else []
        packed = dict(zip(matrices, parallel_map(autograd.pack_weight, matrices, pieces.device), strict=True))
        source, decoder_input, labels = (tensor.numpy() for tensor in batch)
        parts, workers = self._parts(source, decoder_input, labels, pieces.numpy()), len(self.replicas)
        seeds = np.random.SeedSequence(seed).generate_state(workers, np.uint64).tolist()

        def work(worker: int) -> float:
            replica = self.replicas[worker]
            replica.begin(packed, output, pieces, seeds[worker])
            return sum(replica.backpropagate(*part, self.settings, float(scale)) for part in parts[worker::workers])

        busy = range(min(len(parts), workers))
        losses = parallel_map(work, busy, pieces.device)
        parallel_map(
            partial(self._add_up, self.replicas[: len(busy)]), list(self.transformer.parameters()), pieces.device
        )
        return torch.tensor(sum(losses) / self.views)

    def _parts(
        self, source: np.ndarray, target: np.ndarray, labels: np.ndarray, pieces: np.ndarray
    ) -> list[tuple[Packed, Packed, np.ndarray]]:
        """Parts with about the same work in each, and their labels as columns of the logits."""
        source_lengths, target_lengths = (source != self.transformer.config.pad_id).sum(1), (labels >= 0).sum(1)
        lengths, workers = np.maximum(source_lengths, target_lengths), len(self.replicas)
        order = lengths.argsort(kind="stable")
        count = min(len(order), workers * -(-int(lengths.sum()) * self.views // (workers * PART_TOKENS)))
        parts = []
        for first in range(count):
            rows = np.tile(order[first::count], self.views)
            columns = pieces.searchsorted(Packed.of(labels[rows], target_lengths[rows]).ids)
            parts.append(
                (Packed.of(source[rows], source_lengths[rows]), Packed.of(target[rows], target_lengths[rows]), columns)
            )
        return parts

    def _add_up(self, replicas: "list[Replica]", weight: Any) -> None:
        if not weight.requires_grad:
            return
        if weight in self.table_gradients:
            weight.grad = self.table_gradients[weight].zero_()
            for table, ids, rows in (lookup for replica in replicas for lookup in replica.lookups):
                if table is weight:
                    weight.grad.index_add_(0, ids, rows.grad)
        else:
            weight.grad, *others = (replica.take_gradient(weight) for replica in replicas)
            for gradient in others:
                weight.grad += gradient

    def matmul(self, left: Tensor, right: Tensor) -> Tensor:
        """For Muon: the products of two stacks of matrices."""
        if not self.in_8_bits:
            return left @ right
        from mt.kernels.product_gradients import matmul

        pairs = zip(left.contiguous().numpy(), right.numpy(), strict=True)
        products = [torch.from_numpy(matmul(one, other)) for one, other in pairs]
        return products[0][None] if len(products) == 1 else torch.stack(products)


class Replica:
    """One thread's view of the model: the same weights, with gradients and random numbers of its own."""

    def __init__(self, transformer: Transformer, factor_for_dropout: bool) -> None:
        self.factor_for_dropout = factor_for_dropout
        self.output_table = transformer.tables[2]
        self.weights: dict[Tensor, Tensor] = {
            weight: weight.detach().requires_grad_() for weight in transformer.parameters()
        }
        self.model = with_replaced_modules(transformer, self._replace)

    def begin(self, packed: dict[Tensor, Any], output: OutputLayer, pieces: Tensor, seed: int) -> None:
        """`packed` has the `pack_weight` of each matrix; or nothing, for float32."""
        self.packed, self.output, self.seed = packed, output, seed
        self.output_rows = output.weight.detach().requires_grad_()
        # The rows taken from an embedding table get gradients of their own, since most of the table gets none.
        self.lookups = [(self.output_table, pieces, self.output_rows)]

    def backpropagate(
        self, source: Packed, target: Packed, columns: np.ndarray, settings: LossSettings, scale: float
    ) -> float:
        states = packed_forward(self.model, source, target)
        logits = self._linear(states, self.output_rows, self.output.bias, self.packed.get(self.output.weight))
        views = settings.views
        gradient = logits.detach()
        loss = logits_to_gradient(
            gradient.numpy(), columns, settings.label_smoothing, settings.consistency, scale / views
        )
        logits.backward(gradient)
        return loss

    def take_gradient(self, weight: Tensor) -> Any:
        gradient, self.weights[weight].grad = self.weights[weight].grad, None
        return gradient

    def _next_seed(self) -> int:
        self.seed = (self.seed + 2**44) % 2**62  # clear of the rows and columns that the kernels add to it
        return self.seed

    def _replace(self, part: Any) -> Callable | None:
        match part:
            case Residual():
                return partial(self._residual, part)
            case nn.LayerNorm():
                return partial(self._norm, part)
            case nn.Dropout():
                return partial(self._drop, part)
            case Embed():
                return partial(self._embed, with_replaced_modules(part, self.weights.get))
        return None

    def _residual(self, residual: Residual, states: Tensor, *arguments: Any) -> Tensor:
        sublayers: dict[type, Callable] = {
            SelfAttention: self._self_attention,
            CrossAttention: self._cross_attention,
            FeedForward: self._feed_forward,
        }
        sublayer = partial(sublayers[type(residual.layer)], residual.layer)
        if residual.pre_norm:
            return self._drop(residual.dropout, sublayer(self._norm(residual.norm, states), *arguments), states)
        return self._norm(residual.norm, self._drop(residual.dropout, sublayer(states, *arguments), states))

    def _self_attention(self, layer: SelfAttention, states: Tensor, layout: AttentionLayout, _: None = None) -> Tensor:
        width = states.size(1)
        queries, keys_values = self._layer(layer.query_key_value, states).split([width, 2 * width], dim=1)
        return self._attend(layer, queries, keys_values, layout)

    def _cross_attention(self, layer: Any, states: Tensor, memory: Tensor, layout: AttentionLayout, _: None) -> Tensor:
        return self._attend(layer, self._layer(layer.query, states), self._layer(layer.key_value, memory), layout)

    def _attend(self, layer: Any, queries: Tensor, keys_values: Tensor, layout: AttentionLayout) -> Tensor:
        shape = layer.attention.heads, layer.attention.head_width
        return self._layer(layer.output, autograd.Attend.apply(shape, queries, keys_values, layout))

    def _feed_forward(self, layer: Any, states: Tensor) -> Tensor:
        first, activation, second = layer
        if isinstance(activation, nn.ReLU):
            return self._layer(second, self._layer(first, states, relu=True))
        return self._layer(second, activation(self._layer(first, states)))

    def _layer(self, layer: Any, states: Tensor, relu: bool = False) -> Tensor:
        weight, bias = self.weights[layer.weight], self.weights[layer.bias]
        return self._linear(states, weight, bias, self.packed.get(layer.weight), relu)

    def _linear(self, states: Tensor, weight: Tensor, bias: Tensor, packed: Any, relu: bool = False) -> Tensor:
        if packed:
            return autograd.Linear.apply(states, weight, bias, packed, relu, self._next_seed())
        result = nn.functional.linear(states, weight, bias)
        return result.relu_() if relu else result

    def _norm(self, norm: Any, states: Tensor) -> Tensor:
        return autograd.LayerNorm.apply(self.weights[norm.weight], self.weights[norm.bias], states)

    def _drop(self, dropout: nn.Dropout, states: Tensor, residual: Tensor | None = None) -> Tensor:
        if self.factor_for_dropout:
            states = states * (1 - dropout.p)
        elif dropout.p and dropout.training:
            return autograd.Drop.apply(states, residual, dropout.p, self._next_seed())
        return states if residual is None else residual + states

    def _embed(self, embed: Embed, table: Tensor, tokens: Packed, first_position: int = 0) -> Tensor:
        ids, positions = torch.from_numpy(tokens.ids), torch.from_numpy(tokens.positions)
        rows = table.detach().index_select(0, ids).requires_grad_()
        self.lookups.append((table, ids, rows))
        encoding = embed.encoding(torch.arange(tokens.positions.max() + 1)).index_select(0, positions)
        return encoding.add(rows, alpha=embed.width**0.5)
