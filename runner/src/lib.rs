//! The daemon that runs and times kernels on a GPU.
