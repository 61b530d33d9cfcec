# The PyTorch bridge is part of the Python package, which builds it.
add_subdirectory(onnxruntime)
