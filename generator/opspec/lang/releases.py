"""The releases of torch and CANN that a spec can name."""

FIRST_TORCH = (2, 1)  # the first release in op-plugin's table
LAST_TORCH = (2, 15)  # the last release that op-plugin's Version.h names
FIRST_CANN = "8.1.RC1"  # torch_npu refuses to compare with an older one
