#!/bin/sh
python finetune.py --resume checkpoints/ddp.pt
