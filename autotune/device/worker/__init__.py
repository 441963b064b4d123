"""The process that holds the device. Nothing outside it runs ttnn."""
