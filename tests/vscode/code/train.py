from pathlib import Path

import torch
import utils
from model import Classifier
from omegaconf import OmegaConf

config = OmegaConf.load("configs/train.yaml")
model = Classifier(**config.network)
optimizer = torch.optim.AdamW(model.parameters(), lr=0.01)
for _ in range(config.steps):
    points, labels = utils.spirals(64, config.network.classes)
    optimizer.zero_grad()
    torch.nn.functional.cross_entropy(model(points), labels).backward()
    optimizer.step()

Path(config.run).mkdir(parents=True, exist_ok=True)
torch.save({"model": model.state_dict(), "optimizer": optimizer.state_dict(), "step": config.steps}, config.checkpoint)
torch.save(torch.nn.DataParallel(model).state_dict(), f"{config.run}/parallel.pt")
