"""Hover over the paths and over `checkpoint`. One load here does nothing, and weightlint says why."""

import torch
from safetensors.torch import load_file
from transformers import AutoModelForCausalLM, AutoTokenizer

tokenizer = AutoTokenizer.from_pretrained("tokenizer")
model = AutoModelForCausalLM.from_pretrained("base")
adapter = load_file("adapter/adapter_model.safetensors")

checkpoint = torch.load("checkpoints/epoch-2.pt")
model.load_state_dict(checkpoint["model"])
print("Resuming after epoch", checkpoint["epoch"])

model.load_state_dict(torch.load("checkpoints/ddp.pt"), strict=False)
