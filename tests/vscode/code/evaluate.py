import utils
from model import Classifier
from omegaconf import OmegaConf

config = OmegaConf.load("configs/train.yaml")
checkpoint = utils.load(config.checkpoint)
model = Classifier(**config.network)
model.load_state_dict(checkpoint["model"])

points, labels = utils.spirals(500, config.network.classes)
print("accuracy", (model(points).argmax(1) == labels).float().mean().item())
