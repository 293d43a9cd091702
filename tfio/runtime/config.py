"""Devices and placement, as in `tf.config`."""

from tfio.runtime.core.placement import get_soft_device_placement, list_devices, set_soft_device_placement

__all__ = ["get_soft_device_placement", "list_devices", "set_soft_device_placement"]
