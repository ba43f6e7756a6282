"""Tensors that vary by rank, index and step, and their reduction by NumPy in fp64 or exactly."""

import functools

import numpy as np

INTEGERS = [f"{sign}int{bits}" for bits in (8, 16, 32, 64) for sign in ("", "u")]
FLOATS = ["float16", "bfloat16", "float32", "float64"]
OPS = {
    "sum": np.add,
    "avg": np.add,
    "prod": np.multiply,
    "min": np.minimum,
    "max": np.maximum,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
}
REDUCTIONS = [(t, op) for t in INTEGERS for op in OPS] + [
    (t, op) for t in FLOATS for op in list(OPS)[:5]
]


def encode(values, dtype):
    if dtype == "bfloat16":
        return (np.asarray(values, np.float32).view(np.uint32) >> 16).astype(np.uint16)
    return np.asarray(values).astype(dtype)


def decode(tensor, dtype):
    if dtype == "bfloat16":
        tensor = (tensor.astype(np.uint32) << 16).view(np.float32)
    return tensor.astype(np.float64)


def tensor(dtype, op, count, rank, step):
    random = np.random.default_rng([rank, step])
    if dtype in INTEGERS:
        values = np.frombuffer(random.bytes(count * np.dtype(dtype).itemsize), dtype)
        return values | values.dtype.type(op == "prod")
    return encode(random.uniform(0.7, 1.4, count) * random.choice([-1, 1], count), dtype)


def true_mean(inputs):
    """In Python's integers, which cannot wrap."""
    total = sum(x.astype(object) for x in inputs)
    return (np.sign(total) * (abs(total) // len(inputs))).astype(inputs[0].dtype)


def check(result, dtype, op, ranks, step):
    inputs = [tensor(dtype, op, result.size, rank, step) for rank in range(ranks)]
    if dtype in INTEGERS:
        exact = true_mean(inputs) if op == "avg" else functools.reduce(OPS[op], inputs)
        np.testing.assert_array_equal(result, exact, f"{dtype} {op}")
        return
    exact = functools.reduce(OPS[op], [decode(x, dtype) for x in inputs])
    exact /= ranks if op == "avg" else 1
    check_floats(result, exact, dtype, op, ranks)


def check_floats(result, exact, dtype, op, ranks):
    each_step = ranks * np.finfo("float64" if dtype == "float64" else "float32").eps
    last_rounding = {"float16": 2.0**-11, "bfloat16": 2.0**-8}.get(dtype, 0)
    np.testing.assert_allclose(
        decode(result, dtype),
        exact,
        rtol=last_rounding + each_step,
        atol=0 if op == "prod" else each_step * 1.4 * ranks,
        err_msg=f"{dtype} {op}",
    )


def known_tensor(rank):
    return np.random.default_rng(rank).integers(0, 2**28, 100 * 256, "int32")
