"""Small runs in Kineto's form, for analyses whose answers are worked out by hand. Times are µs."""

from itertools import count

from tests.traces import event, process, span

_correlations = count(1)


def host(name, ts, dur, cat="cpu_op", **args):
    return [span(name, ts, dur, 500, 500, cat, args)]


def kernel(name, ts, dur, stream=7, launched=None, cat="kernel", **args):
    """With `launched`, also the call that began then."""
    link = {"correlation": next(_correlations)}
    work = [span(name, ts, dur, 0, stream, cat, {"device": 0, "stream": stream, **link, **args})]
    if launched is None:
        return work
    call = "cudaLaunchKernel" if cat == "kernel" else "cudaMemcpyAsync"
    return work + host(call, launched, 1, "cuda_runtime", **link)


def upload(ts, dur, size=1_000_000, memory="Pinned", stream=7, launched=None):
    name = f"Memcpy HtoD ({memory} -> Device)"
    return kernel(name, ts, dur, stream, launched, "gpu_memcpy", bytes=size)


def all_reduce(ts, dur):
    size = {"In msg nelems": 1000, "dtype": "Float"}
    return kernel("ncclDevKernel_AllReduce", ts, dur, stream=20, **size)


def step(number, ts, dur):
    return host(f"ProfilerStep#{number}", ts, dur, "user_annotation")


def memory(ts, address, change, total):
    totals = {"Total Allocated": total, "Total Reserved": 2**20}
    args = {"Device Type": 1, "Device Id": 0, "Addr": address, "Bytes": change, **totals}
    return [event("i", "[memory]", ts, 500, 500, args=args)]


def run(*parts, rank=0):
    events = [each for part in parts for each in part] + process(0, "python", "GPU 0")
    return {"schemaVersion": 1, "distributedInfo": {"rank": rank}, "traceEvents": events}
