"""Kernels of object detection and deformable convolution, aclnn and aclop alike."""
