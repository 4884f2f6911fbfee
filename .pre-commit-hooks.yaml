- id: weightlint
  name: weightlint
  description: Check weight files, tokenizers and the code that loads them, without running either
  entry: weightlint check
  language: python
  # Not .bin, which is often other data. One process, since a file is checked together with its callers.
  files: (?i)\.(py|ipynb|ya?ml|json|jinja|safetensors|pth?(\.tar)?|ckpt|gguf)$
  require_serial: true
