"""A trainable BERT or RoBERTa encoder over a Hugging Face checkpoint's tensors."""

import json
from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional

_QKV = ("query", "key", "value")


class Encoder(nn.Module):
    """Holds the checkpoint's tensors under their own names, with query, key and value fused."""

    def __init__(self, directory: Path, compute_dtype: torch.dtype) -> None:
        super().__init__()
        self.config = json.loads((directory / "config.json").read_text())
        self.compute_dtype, self.prefix = compute_dtype, self.config["model_type"]
        self.layer_count = self.config["num_hidden_layers"]
        tensors = load_file(directory / "model.safetensors")
        tensors = {
            name: value.float() for name, value in tensors.items() if "position_ids" not in name
        }
        for name in [name for name in tensors if ".query." in name]:
            parts = [tensors.pop(name.replace("query", part)) for part in _QKV]
            tensors[name.replace("query", "qkv")] = torch.cat(parts)
        tensors.setdefault("qa_outputs.weight", 0.02 * torch.randn(2, self.config["hidden_size"]))
        tensors.setdefault("qa_outputs.bias", torch.zeros(2))
        self.tensors = nn.ParameterDict({name.replace(".", "/"): v for name, v in tensors.items()})

    def get_tensors(self) -> dict[str, Tensor]:
        """The tensors as Hugging Face names them."""
        tensors = {
            name.replace("/", "."): v.detach().float().cpu() for name, v in self.tensors.items()
        }
        for name in [name for name in tensors if ".qkv." in name]:
            for part, value in zip(_QKV, tensors.pop(name).chunk(3), strict=True):
                tensors[name.replace("qkv", part)] = value.clone()
        return tensors

    def _get_affine(self, name: str, dtype: torch.dtype) -> list[Tensor]:
        return [self.tensors[f"{name}/{kind}"].to(dtype) for kind in ("weight", "bias")]

    def _project(self, name: str, x: Tensor) -> Tensor:
        return functional.linear(x, *self._get_affine(name, x.dtype))

    def _normalize(self, name: str, x: Tensor) -> Tensor:
        affine = self._get_affine(f"{name}/LayerNorm", x.dtype)
        return functional.layer_norm(x, x.shape[-1:], *affine, self.config["layer_norm_eps"])

    def forward(self, input_ids: Tensor, type_ids: Tensor) -> list[Tensor]:
        """Returns each layer's output, `[batch, length, hidden]`."""
        table = f"{self.prefix}/embeddings/{{}}_embeddings/weight".format
        first_position = 2 if self.prefix == "roberta" else 0
        types = self.tensors[table("token_type")]
        x = functional.embedding(input_ids, self.tensors[table("word")])
        x = x + self.tensors[table("position")][first_position:][: input_ids.shape[1]]
        x = x + torch.where(type_ids[..., None] > 0, types[-1], types[0])
        x = self._normalize(f"{self.prefix}/embeddings", x).to(self.compute_dtype)
        is_token = input_ids != self.config["pad_token_id"]
        bias = torch.where(is_token, 0.0, -1e4).to(x.dtype)[:, None, None]
        outputs = []
        for layer in range(self.layer_count):
            name = f"{self.prefix}/encoder/layer/{layer}"
            qkv = self._project(f"{name}/attention/self/qkv", x)
            heads = qkv.unflatten(-1, (3, self.config["num_attention_heads"], -1)).unbind(2)
            attended = functional.scaled_dot_product_attention(
                *(h.transpose(1, 2) for h in heads), bias
            )
            attended = self._project(
                f"{name}/attention/output/dense", attended.transpose(1, 2).flatten(2)
            )
            x = self._normalize(f"{name}/attention/output", x + attended)
            expanded = functional.gelu(self._project(f"{name}/intermediate/dense", x))
            x = self._normalize(
                f"{name}/output", x + self._project(f"{name}/output/dense", expanded)
            )
            outputs.append(x)
        return outputs

    def compute_span_logits(self, hidden: Tensor) -> Tensor:
        """Start and end logits, `[batch, 2, length]`."""
        return self._project("qa_outputs", hidden.float()).transpose(1, 2)

    def compute_relevance(self, hidden: Tensor) -> Tensor:
        """A cross-encoder's relevance logit, `[batch]`."""
        pooled = self._project(f"{self.prefix}/pooler/dense", hidden[:, 0].float()).tanh()
        return self._project("classifier", pooled)[:, 0]


def compute_answer_log_odds(span_logits: Tensor, context_mask: Tensor) -> Tensor:
    """Returns `[batch, 2]` log-odds of the context against "no answer", for start and end."""
    totals = span_logits.masked_fill(~context_mask[:, None], -1e4).logsumexp(-1)
    return totals - span_logits[..., 0].mean(1, keepdim=True)
