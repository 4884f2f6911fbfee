"""Only a run can tell what this loads. Try "Check by Running…" here."""

import argparse

import torch
from transformers import AutoConfig, AutoModelForCausalLM

parser = argparse.ArgumentParser()
parser.add_argument("--resume", required=True)
args = parser.parse_args()

model = AutoModelForCausalLM.from_config(AutoConfig.from_pretrained("base"))
checkpoint = torch.load(args.resume)
model.load_state_dict(checkpoint.get("model", checkpoint), strict=False)

optimizer = torch.optim.AdamW(model.parameters())
for _ in range(100):
    tokens = torch.randint(model.config.vocab_size, (4, 32))
    model(tokens, labels=tokens).loss.backward()
    optimizer.step()
    optimizer.zero_grad()
torch.save(model.state_dict(), "checkpoints/tuned.pt")
