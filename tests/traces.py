"""A small trace from each producer, written for these tests. Times are microseconds."""


def span(name, ts, dur, pid=1, tid=1, cat=None, args=None):
    event = {"ph": "X", "name": name, "pid": pid, "tid": tid, "ts": ts, "dur": dur}
    return event | ({"cat": cat} if cat else {}) | ({"args": args} if args else {})


def event(ph, name, ts, pid=1, tid=1, **more):
    return {"ph": ph, "name": name, "pid": pid, "tid": tid, "ts": ts, **more}


def process(pid, name, label=None):
    named = [event("M", "process_name", 0, pid, 0, args={"name": name})]
    return named + (
        [event("M", "process_labels", 0, pid, 0, args={"labels": label})] if label else []
    )


def thread(pid, tid, name):
    return event("M", "thread_name", 0, pid, tid, args={"name": name})


CUDA = {
    "call": "cuda_runtime",
    "copy": "gpu_memcpy",
    "fill": "gpu_memset",
    "range": "gpu_user_annotation",
    "api": "cuda",
}
ENFLAME = {
    "call": "gcu_runtime",
    "copy": "GCU_MEMCPY",
    "fill": "GCU_MEMSET",
    "range": "GCU_USER_ANNOTATION",
    "api": "tops",
}
CAMBRICON = {
    "call": "mlu_runtime",
    "copy": "mlu_memcpy",
    "fill": "mlu_memset",
    "range": "mlu_user_annotation",
    "api": "cn",
}


def kineto(words=CUDA, rank=0, shift=0):
    """Stream 7 uploads (10-30), runs `gemm` (30-70) and `relu` (70-80). Stream 9 fills (60-61)
    and downloads (75-100)."""

    def host(name, ts, dur, cat, args):
        return span(name, ts + shift, dur, 500, 500, cat, args)

    def call(name, ts, correlation):
        return host(words["api"] + name, ts, 2, words["call"], {"correlation": correlation})

    def device(name, ts, dur, stream, cat, args):
        return span(name, ts + shift, dur, 0, stream, cat, {"device": 0, "stream": stream, **args})

    def memory(ts, change, total):
        totals = {"Total Allocated": total, "Total Reserved": 8192}
        args = {"Device Type": 1, "Device Id": 0, "Addr": 4096, "Bytes": change, **totals}
        return event("i", "[memory]", ts + shift, 500, 500, args=args)

    inputs = {"Input Dims": [[64, 32], [32, 16]], "Input type": ["float", "float"]}
    geometry = {"grid": [8, 2, 1], "block": [128, 1, 1], "shared memory": 2048}
    events = [
        host("aten::to", 0, 6, "cpu_op", {"External id": 1}),
        call("MemcpyAsync", 2, 11),
        host("aten::mm", 8, 10, "cpu_op", {"External id": 2, **inputs}),
        call("LaunchKernel", 12, 12),
        host("aten::relu", 20, 6, "cpu_op", {"External id": 3}),
        call("LaunchKernel", 22, 13),
        call("MemsetAsync", 40, 14),
        call("MemcpyAsync", 50, 15),
        device(
            "Memcpy HtoD (Pinned -> Device)",
            10,
            20,
            7,
            words["copy"],
            {"correlation": 11, "bytes": 40000},
        ),
        device("gemm", 30, 40, 7, "kernel", {"correlation": 12, "External id": 2, **geometry}),
        device("relu", 70, 10, 7, "kernel", {"correlation": 13, "blocks per SM": "inf"}),
        device("step", 10, 70, 7, words["range"], {}),
        device("Memset (Device)", 60, 1, 9, words["fill"], {"correlation": 14, "bytes": 64}),
        device(
            "Memcpy DtoH (Device -> Pinned)",
            75,
            25,
            9,
            words["copy"],
            {"correlation": 15, "bytes": 5000},
        ),
        memory(1, 4096, 4096),
        memory(9, 2048, 6144),
        memory(90, -2048, 4096),
        *process(500, "python", "CPU"),
        *process(0, "python", "GPU 0"),
        *process(1, "python", "GPU 1"),
    ]
    return {"schemaVersion": 1, "distributedInfo": {"rank": rank}, "traceEvents": events}


def ascend():
    """Epoch times as strings, which a float could not hold."""
    python, cann, npu, hccl, overlap, memory = 900, 921_631, 921_763, 921_795, 921_827, 921_859

    def at(microseconds):
        return f"1767225600000{microseconds:07.3f}"

    def task(name, ts, dur, kind, connection=4294967295, **more):
        return span(
            name, at(ts), dur, npu, 2, args={"Task Type": kind, "connection_id": connection, **more}
        )

    shapes = {"Input Dims": "64,32;\r\n32,16", "Input type": "half;\r\nhalf"}
    flow = {"cat": "async_npu", "id": 1767225600000020001, "bp": "e"}
    return [
        span("aten::mm", at(0), 9, python, 900, "cpu_op", shapes),
        span("aclnnMm", at(1), 5, python, 900, "cpu_op"),
        span("Node@launch", at(7), 2, cann, 901, args={"Mode": "launch", "connection_id": 5}),
        task("MatMulV2", 20.001, 3.333, "AI_CORE", 5),
        task("Cast7", 23.354, 1.0005, "Other"),
        task("NOTIFY_WAIT", 25, 30, "Other"),
        task("EVENT_RECORD", 56, 0, "EVENT_RECORD_SQE"),
        task("MEMCPY_ASYNC", 60, 2, "PCIE_DMA_SQE"),
        task(
            "MEMCPY_ASYNC", 63, 2, "PCIE_DMA_SQE", **{"size(B)": 512, "operation": "device to host"}
        ),
        span("hcom_allReduce__1_0", at(24), 32, hccl, 0),
        span("Notify_Wait", at(25), 30, hccl, 1),
        span("Computing", at(20.001), 3.333, overlap, 0),
        event("s", "torch_to_npu", at(1), python, 900, **flow),
        event("f", "torch_to_npu", at(20.001), npu, 2, **flow),
        event("C", "APP/HBM", at(5), memory, 0, args={"KB": 2048.0}),
        *process(python, "Python", "CPU"),
        *process(cann, "CANN", "CPU"),
        *process(npu, "Ascend Hardware", "NPU"),
        *process(hccl, "HCCL", "NPU"),
        *process(overlap, "Overlap Analysis", "NPU"),
        *process(memory, "NPU MEM", "NPU"),
        thread(hccl, 0, "Group 0 Communication"),
        thread(hccl, 1, "Plane 0"),
    ]


def metax():
    """Times here are nanoseconds."""
    epoch = 1_790_000_000_000_000_001

    def device(name, ts, dur, number, **args):
        return span(name, epoch + ts, dur, 2, 3, "0", {"device_id": number, "queue_id": 3, **args})

    geometry = {"grid": {"x": 4, "y": 2, "z": 1}, "block": {"x": 256, "y": 1, "z": 1}}
    events = [
        span("mcLaunchKernel", epoch, 900, 77, 77, "1", {"co_id": 41}),
        device("softmax", 2000, 1501, 0, co_id=41, mem={"static_shared": 1024}, **geometry),
        device("Memcpy", 4000, 500, 0, co_id=42, kind=1, copy_kind=1, bytes=4096),
        device("Memcpy", 5000, 500, 1, co_id=43, kind=1, copy_kind=2, bytes=128),
        device("Memset", 6000, 100, 1, co_id=44, kind=2, bytes=64),
    ]
    return {"traceEvents": events}


def xla():
    kernel = {"correlation_id": "3", "kernel_details": "regs:20 grid:8,1,1 block:64,1,1"}
    copy = {"correlation_id": "4", "memcpy_details": "kind:Unknown size:256 dest:0"}
    events = [
        *process(2, "/device:GPU:1"),
        *process(701, "/host:CPU"),
        thread(2, 1, "Stream #16(Kernel)"),
        thread(2, 2, "XLA Ops - from #16"),
        span("fusion", 10, 5, 2, 1, args=kernel),
        span("fusion", 10, 5, 2, 2, args=kernel),
        span("MemcpyH2D", 4, 2, 2, 1, args=copy),
        span("launch", 1, 2, 701, 9, args={"correlation_id": "3"}),
        span("MemcpyH2D", 0, 1, 701, 9, args=copy),
        {},
    ]
    return {"displayTimeUnit": "ns", "traceEvents": events}


def simulator_core():
    flow = {"cat": "MTE2ToVECTOR", "id": "0"}
    events = [
        *process(30, "VECTOR"),
        *process(60, "MTE2"),
        span("MOV", 1.0, 0.0004, 60, 1),
        span("SET_FLAG", 1.0004, 0.0004, 60, 2),
        span("WAIT_FLAG", 1.0, 0.0008, 30, 1),
        span("VADD", 1.0008, 0.0104, 30, 1),
        event("s", "flow", 1.0006, "60", "2", **flow),
        event("t", "flow", 1.0004, "30", "1", **flow),
    ]
    return {"profilingType": "op", "schemaVersion": 1, "traceEvents": events}


def mskpp():
    events = [
        *process(0, "aic0"),
        thread(0, 1, "PIPE-MTE2"),
        thread(0, 4, "PIPE-M"),
        thread(0, 5, "PIPE-V"),
        span("MOV-GM_TO_L1", 0, 1010 / 1850, 0, 1, args={"Cycle": 1010, "Size(B)": 3072}),
        span("MMAD", 1010 / 1850, 9 / 1850, 0, 4, args={"Cycle": 9}),
    ]
    return {"displayTimeUnit": "ns", "traceEvents": events}


def generic():
    return [
        span("outer", 0, 10),
        span("overlapping", 5, 10),
        event("B", "paired", 1),
        event("E", "", 3, args={"result": 1}),
        event("b", "request", 2, cat="net", id="0x1"),
        event("e", "request", 30, tid=2, cat="net", id="0x1"),
        event("i", "mark", 4),
        event("C", "queue", 6, args={"length": 3}),
        event("s", "wake", 2, cat="ipc", id=1),
        event("f", "wake", 12, cat="ipc", id=1, bp="e"),
    ]


EVERY_PRODUCER = [kineto, ascend, metax, xla, simulator_core, mskpp, generic]
