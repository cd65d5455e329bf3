"""Makes a kernel table from CANN's headers and open repositories, and from the adapters that launch its kernels."""
