"""Loads a T5 model and samples many outputs for each input, quickly on a CPU.

`generate` copies the encoder's keys and values for every sample, reads all the copies at every
step and scores the whole vocabulary. Here the samples of one input are the query rows of one
attention, and only the tokens that a batch is likely to need are scored.
"""

from collections.abc import Sequence
from typing import Any

import torch
import transformers
from torch import Tensor
from torch.nn import functional

FREE = -1
_BLOCK, _BLOCKS = 64, 12  # A token is drawn from the best few blocks of the vocabulary.


def prompt(title: str, text: str) -> str:
    return f"Ask about {title[:40]}: {text}"


def encode(tokenizer: Any, texts: Sequence[str]) -> Tensor:
    """`[texts, tokens]`, padded with 0 to one of a few widths."""
    return tokenizer(list(texts), padding=True, pad_to_multiple_of=4, return_tensors="pt").input_ids


def load(name: str) -> Any:
    """The model, with one kernel for each activation in place of several."""
    model = transformers.T5ForConditionalGeneration.from_pretrained(name, dropout_rate=0.0)
    for block in (*model.encoder.block, *model.decoder.block):
        block.layer[-1].DenseReluDense.act = torch.nn.GELU()
    return model


def draw(logits: Tensor, min_p: float) -> Tensor:
    """A column for each row, never one less likely than the share `min_p` of the likeliest."""
    blocks = logits.view(len(logits), -1, _BLOCK)
    best = blocks.amax(-1).topk(_BLOCKS).indices
    chances = blocks.take_along_dim(best[..., None], 1).flatten(1).float().softmax(-1)
    totals = chances.masked_fill_(chances < min_p * chances.amax(-1, keepdim=True), 0).cumsum(-1)
    drawn = torch.searchsorted(totals, (1 - torch.rand(len(totals), 1)) * totals[:, -1:])
    return (best.gather(1, drawn // _BLOCK) * _BLOCK + drawn % _BLOCK)[:, 0]


@torch.no_grad()
def sample(model: Any, ids: Tensor, forced: Tensor, common: Tensor, min_p: float) -> Tensor:
    """Fills in `forced`. Only the tokens before an end token mean anything.

    Args:
        model: A `T5ForConditionalGeneration`, in evaluation mode.
        ids: [inputs, length] input tokens, padded with 0.
        forced: [inputs, samples, steps] output tokens, or `FREE` for those to draw.
        common: The tokens that may be drawn beside those of `ids`.
        min_p: Tokens less likely than this share of the likeliest are never drawn.
    """
    inputs, samples, steps = forced.shape
    heads, width = model.config.num_heads, model.config.d_kv
    blocks = [block.layer for block in model.decoder.block]
    allowed = torch.cat([ids.flatten(), common]).unique()
    allowed = functional.pad(allowed, (0, -len(allowed) % (8 * _BLOCK)))
    head = model.lm_head.weight[allowed]

    def split(x: Tensor) -> Tensor:  # [inputs, heads, rows, width]
        return x.view(inputs, -1, heads, width).transpose(1, 2)

    def attend(layer: Any, x: Tensor, keys: Tensor, values: Tensor, bias: Tensor) -> Tensor:
        query = split(layer.q(x))
        mixed = functional.scaled_dot_product_attention(query, keys, values, bias, scale=1.0)
        return layer.o(mixed.transpose(1, 2).flatten(2))

    encoded = model.encoder(input_ids=ids, attention_mask=ids > 0).last_hidden_state
    padding = torch.where(ids > 0, 0.0, -1e9).to(encoded)[:, None, None]
    crosses = [block[1].EncDecAttention for block in blocks]
    memories = [(split(cross.k(encoded)), split(cross.v(encoded))) for cross in crosses]
    caches = encoded.new_empty(len(blocks), 2, inputs, steps, samples, heads * width)
    distance = blocks[0][0].SelfAttention.compute_bias(steps, steps)
    others = (1 - torch.eye(samples).to(encoded))[:, None] * -1e9  # A sample reads only itself.
    tokens = [ids.new_zeros(inputs, samples)]
    for step in range(steps):
        x = model.shared(tokens[-1])
        bias = (distance[:, :, step, None, : step + 1, None] + others).flatten(3).contiguous()
        for (first, second, feed_forward), memory, cache in zip(
            blocks, memories, caches, strict=True
        ):
            own, normed = first.SelfAttention, first.layer_norm(x)
            cache[0, :, step], cache[1, :, step] = own.k(normed), own.v(normed)
            keys, values = map(split, cache[:, :, : step + 1])
            x = x + attend(own, normed, keys, values, bias)
            x = x + attend(second.EncDecAttention, second.layer_norm(x), *memory, padding)
            x = feed_forward(x)
        x = model.decoder.final_layer_norm(x)
        x = x * model.config.d_model**-0.5 if model.config.scale_decoder_outputs else x
        drawn = allowed[draw(x.flatten(0, 1) @ head.T, min_p)].view(inputs, samples)
        tokens.append(torch.where(forced[..., step] == FREE, drawn, forced[..., step]))
    return torch.stack(tokens[1:], -1)
