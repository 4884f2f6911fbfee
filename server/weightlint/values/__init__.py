"""Tensor bytes as numbers: statistics, differences, pictures and an adapter's effect, in bounded memory."""
