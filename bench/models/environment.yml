# What export.py needs. It is apart from the project's environment, which has no use for PyTorch.
name: hexkiln-export
channels:
  - conda-forge
dependencies:
  - python=3.11
  - pytorch-cpu=2.13
  - timm=1.0
  - transformers=5.17
  - onnx=1.22
  - scikit-image=0.20
  - pip
  - pip:
      # The builds on conda-forge are too old for this PyTorch.
      - onnx-ir==1.2.0
      - onnxscript==0.7.2
