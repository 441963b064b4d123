KERNELS = "stand-ins"
