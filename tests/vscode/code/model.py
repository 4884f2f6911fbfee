from torch import nn


class Classifier(nn.Module):
    def __init__(self, width=16, classes=3, depth=2):
        super().__init__()
        self.stem = nn.Linear(2, width)
        self.blocks = nn.ModuleList(nn.Sequential(nn.Linear(width, width), nn.ReLU()) for _ in range(depth))
        self.head = nn.Linear(width, classes)

    def forward(self, points):
        features = self.stem(points)
        for block in self.blocks:
            features = features + block(features)
        return self.head(features)
