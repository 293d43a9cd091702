import numpy as np
import pytest

import tfio
from tfio import runtime as rt
from tfio.errors import AlreadyExistsError, FailedPreconditionError, InvalidArgumentError, NotFoundError


def model_in(lib, value):
    model = lib.Module()
    model.layers = [{"w.0/a": lib.Variable([value, 1.0])}, (lib.Variable(value), lib.Variable(f"text {value}"))]
    model.tied = model.layers[0]["w.0/a"]
    return model


def values_of(model):
    return [np.asarray(v.numpy()).tolist() for v in (model.tied, *model.layers[1])]


def train(optimizer, model, steps):
    variables = [model.layers[1][0], model.tied]
    for _ in range(steps):
        optimizer.apply_gradients([(variable * variable, variable) for variable in variables])


def test_modules_list_each_variable_once():
    model = model_in(rt, 2.0)
    model.itself, model.frozen = model, rt.Variable(0, trainable=False)
    assert (len(model.variables), len(model.trainable_variables)) == (4, 3)


def test_round_trip_stores_shared_variables_once(tmp_path):
    prefix = rt.train.Checkpoint(model=model_in(rt, 2.0)).write(tmp_path / "ckpt")
    assert len(tfio.open(prefix)) == 5  # with the counter and the object graph
    model = model_in(rt, 0.0)
    rt.train.Checkpoint(model=model).restore(tmp_path).assert_consumed()
    assert values_of(model) == [[2, 1], 2, b"text 2.0"]
    with pytest.raises(AlreadyExistsError):
        rt.train.Checkpoint(model=model).write(prefix)


@pytest.mark.parametrize("direction", ["to", "from"])
def test_training_continues_to_and_from_tensorflow(tf, tmp_path, direction):
    import keras

    def objects(lib, value):
        optimizer = (rt if lib is rt else keras).optimizers.Adam(0.1)
        return {"model": model_in(lib, value), "opt": optimizer}

    writer, reader = (rt, tf) if direction == "to" else (tf, rt)
    first, second = objects(writer, 2.0), objects(reader, 0.0)
    train(first["opt"], first["model"], 3)
    prefix = writer.train.Checkpoint(**first).save(str(tmp_path / "ckpt"))
    if reader is tf:
        train(second["opt"], second["model"], 1)  # Keras makes its state on the first step
    reader.train.Checkpoint(**second).restore(prefix).assert_consumed()
    for each in (first, second):
        train(each["opt"], each["model"], 2)
    np.testing.assert_allclose(second["model"].tied.numpy(), first["model"].tied.numpy(), rtol=1e-5)
    assert values_of(second["model"])[2] == b"text 2.0"


def test_weights_are_keyed_under_the_model_and_told_from_optimizer_state(tmp_path):
    model, optimizer = model_in(rt, 2.0), rt.optimizers.Adam()
    train(optimizer, model, 1)
    prefix = rt.train.Checkpoint(opt=optimizer, model=model).write(tmp_path / "ckpt")
    assert "model/layers/1/0/.ATTRIBUTES/VARIABLE_VALUE" in list(tfio.open(prefix))
    status = rt.train.Checkpoint(model=model_in(rt, 0.0)).restore(prefix).assert_existing_objects_matched()
    assert len(status.unused) == 6
    with pytest.raises(AssertionError, match="opt/"):
        status.assert_consumed()


@pytest.mark.parametrize(
    ("extra", "error", "message"),
    [
        ({"b": [0.0], "c": 0.0}, NotFoundError, "no value for 'c'"),
        ({"b": [0.0, 0.0]}, InvalidArgumentError, r"is float32\[1\]"),
        ({"b": [0]}, InvalidArgumentError, r"is float32\[1\]"),
    ],
)
def test_a_failed_restore_changes_nothing(tmp_path, extra, error, message):
    prefix = rt.train.Checkpoint(a=rt.Variable(1.0), b=rt.Variable([1.0])).write(tmp_path / "ckpt")
    checkpoint = rt.train.Checkpoint(a=rt.Variable(0.0), **{name: rt.Variable(x) for name, x in extra.items()})
    with pytest.raises(error, match=message):
        checkpoint.restore(prefix)
    assert float(checkpoint.a) == 0


def test_missing_variables_can_be_allowed(tmp_path):
    prefix = rt.train.Checkpoint(a=rt.Variable(1.0)).write(tmp_path / "ckpt")
    checkpoint = rt.train.Checkpoint(a=rt.Variable(0.0), head=rt.Variable(5.0))
    assert checkpoint.restore(prefix, allow_missing=True).missing == ["head"]
    assert (float(checkpoint.a), float(checkpoint.head)) == (1, 5)


def test_optimizer_state_is_never_given_to_the_wrong_variable(tmp_path):
    def checkpoint(order):
        variables, optimizer = {name: rt.Variable(1.0) for name in "ab"}, rt.optimizers.Adam()
        optimizer.build([variables[name] for name in order])
        return rt.train.Checkpoint(opt=optimizer, **variables)

    with pytest.raises(FailedPreconditionError, match="another order"):
        checkpoint("ba").restore(checkpoint("ab").write(tmp_path / "ckpt"))


def test_name_based_checkpoints_are_refused(tmp_path):
    tfio.save(tmp_path / "ckpt", {"a": np.float32(1)})
    with pytest.raises(FailedPreconditionError, match="no object graph"):
        rt.train.Checkpoint(a=rt.Variable(0.0)).restore(tmp_path / "ckpt")


def test_the_manager_keeps_the_last_steps(tmp_path):
    checkpoint = rt.train.Checkpoint(a=rt.Variable(0))
    manager = rt.train.CheckpointManager(checkpoint, tmp_path, max_to_keep=2)
    assert manager.restore_or_initialize() is None
    for _ in range(3):
        checkpoint.a.assign_add(10)
        manager.save()
    assert sorted(path.name for path in tmp_path.glob("*.index")) == ["ckpt-2.index", "ckpt-3.index"]
    again = rt.train.Checkpoint(a=rt.Variable(0))
    assert rt.train.CheckpointManager(again, tmp_path, max_to_keep=2).restore_or_initialize().endswith("ckpt-3")
    assert (int(again.a), int(again.save_counter)) == (30, 3)
