"""Training and fine-tuning. All use of PyTorch lives here; it needs the `train` extra."""

from importlib.util import find_spec

from sonofetal.errors import UsageError

if not all(map(find_spec, ("torch", "onnx", "onnxscript", "safetensors", "sklearn"))):
    raise UsageError('training needs PyTorch. Add it with: pip install "sonofetal[train]"')
