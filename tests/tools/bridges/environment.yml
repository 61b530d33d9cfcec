# PyTorch for the CPU alone, and what it exports with. `tools/dev torch` creates this environment.
name: tenon-bridges
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.11
  - pytorch=2.13=cpu_generic*
  - onnx=1.22
  - pytest
  - pip
  - pip:
      # conda-forge's is too old for that PyTorch.
      - onnxscript==0.7.2
      # The same tests run against an earlier one in the main environment.
      - onnxruntime==1.32.0
