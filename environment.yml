# The pinned toolchain and libraries. `tools/dev` creates this environment.
name: tenon
channels:
  - conda-forge
  - nodefaults
dependencies:
  # Build
  - gxx=15
  - gcc=15
  - sysroot_linux-64=2.28
  - cmake=4
  - ninja
  - ccache
  - mold
  - patchelf
  - pkg-config
  # Libraries
  - libboost-headers=1.91
  - fmt=12
  - nlohmann_json=3.12
  - cli11=2
  - libzip=1.11
  - tbb-devel=2023
  - libhwy=1.4
  - onednn-cpu-threadpool=3.13
  - dlpack=1.3
  - libonnx=1.22
  - mpich=4
  - onnxruntime-cpp=1.24.2=*_cpu  # for its headers
  # The Python package
  - nanobind=2
  - scikit-build-core
  # Tests and lint
  - gtest
  - gmock
  - benchmark
  - clang-tools=22.1.0
  - clangxx=22.1.0
  - compiler-rt=22.1.0
  - python=3.11
  - numpy
  - onnx=1.22
  - onnxruntime=1.*=*_cpu
  - ruff
  - mypy
  - pytest
  - hypothesis
  - libsndfile
