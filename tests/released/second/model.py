import torch, ttnn

torch.manual_seed(0)
ttnn.open_device(0, 0)
flags = dict(math_approx_mode=False, fp32_dest_acc_en=False, packer_l1_acc=False, dst_full_sync_en=False)
compute = ttnn.WormholeComputeKernelConfig(math_fidelity=ttnn.MathFidelity.HiFi4, **flags)
ttnn.state.crowded = True
ttnn.to_torch(ttnn.scale(ttnn.Tensor(torch.randn(32, 32)), factor=1.1, compute_kernel_config=compute))
