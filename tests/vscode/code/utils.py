import torch


def load(path):
    return torch.load(path, map_location="cpu")


def spirals(count, classes):
    labels, radius = torch.randint(classes, (count,)), torch.rand(count)
    angle = 3 * radius + labels * 2 * torch.pi / classes
    return torch.stack([radius * angle.cos(), radius * angle.sin()], dim=1), labels
