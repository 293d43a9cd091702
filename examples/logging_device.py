"""A custom device that prints each op that it runs, and leaves the work to another device."""

import tfio.runtime as rt


class LoggingDevice(rt.Device):
    """Each of its tensors holds, as its `data`, a tensor of the device beneath."""

    def __init__(self, name="LOG:0", beneath=None, log=print):
        super().__init__(name)
        self.beneath = beneath or rt.config.list_devices("CPU")[0]
        self.log = log

    def copy_in(self, array, dtype):
        return self.wrap(self.beneath.copy_in(array, dtype), dtype)

    def copy_out(self, tensor):
        return self.beneath.copy_out(tensor.data)

    def execute(self, op, inputs, attrs):
        outputs = self.beneath.execute(op, [x.data for x in inputs], attrs)
        self.log(f"{op.name}{[x.spec for x in inputs]} -> {[y.spec for y in outputs]}")
        return [self.wrap(y, y.dtype) for y in outputs]


if __name__ == "__main__":
    rt.register_device(LoggingDevice())
    with rt.device("LOG"):
        weights = rt.Variable([[1.0], [2.0]])
        with rt.GradientTape() as tape:
            y = rt.constant([[3.0, 4.0]]) @ weights
        print(tape.gradient(y, weights))
