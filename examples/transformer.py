"""Trains a Llama of 134 million random weights, or generates text with it.

Usage: transformer.py train|generate [--mended]

With --mended, a step is captured once as a CUDA graph, and then replayed. For that its shapes must
stay the same, so generation gets a cache of fixed size.
"""

import sys
from collections.abc import Callable

import torch
from torch.cuda import nvtx
from transformers import DynamicCache, LlamaConfig, LlamaForCausalLM, StaticCache

mended = "--mended" in sys.argv
config = LlamaConfig(
    hidden_size=768, intermediate_size=2048, num_hidden_layers=12, num_attention_heads=12
)
torch.manual_seed(0)
with torch.device("cuda"):
    model = LlamaForCausalLM(config).bfloat16()
    tokens = torch.randint(config.vocab_size, (8, 256))


def repeat(step: Callable[[], None], count: int) -> None:
    # The first pass loads kernels and makes state, which a capture does not allow.
    stream = torch.cuda.Stream()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream), nvtx.range("warm-up"):
        step()
    torch.cuda.synchronize()
    if mended:
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, stream=stream):
            step()
        step = graph.replay
    for _ in range(count):
        with nvtx.range("step"):
            step()
    torch.cuda.synchronize()


def train() -> None:
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-4, fused=True, capturable=True)
    last_loss = torch.zeros((), device="cuda")

    def step() -> None:
        with nvtx.range("forward"):
            loss = model(tokens, labels=tokens).loss
            last_loss.copy_(loss.detach())
        with nvtx.range("backward"):
            loss.backward()
        with nvtx.range("update"):
            optimizer.step()
            optimizer.zero_grad()

    repeat(step, 20)
    print(f"loss {last_loss.item():.2f}")


def generate() -> None:
    model.eval().requires_grad_(False)
    cache = StaticCache(config, max_cache_len=320) if mended else DynamicCache(config=config)
    with nvtx.range("prefill"):
        token = model(tokens, past_key_values=cache).logits[:, -1:].argmax(-1)

    def step() -> None:
        with nvtx.range("forward"):
            logits = model(token, past_key_values=cache).logits
        with nvtx.range("sample"):
            token.copy_(logits.argmax(-1))

    repeat(step, 50)
    print("last tokens", token.flatten().tolist())


if "generate" in sys.argv:
    generate()
else:
    train()
