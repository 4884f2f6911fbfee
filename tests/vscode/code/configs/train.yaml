run: runs/spirals
checkpoint: ${run}/last.pt
steps: 20
network:
  width: 16
  classes: 3
