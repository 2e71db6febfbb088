"""Runs `builtin:pipeline`'s program on a real NVIDIA card, and prints its device spans as CSV.

It needs PyTorch, and nothing of Streamscope. `benchmarks/h100_pipeline.csv` is its output.
"""

import itertools
import statistics

import torch
from torch.profiler import ProfilerActivity, profile

WIDTH = 4096
REPEATS = 5


def run(streams: list[torch.cuda.Stream], hosts: list[torch.Tensor], weight: torch.Tensor) -> None:
    for stream, (given, result) in zip(itertools.cycle(streams), hosts):
        with torch.cuda.stream(stream):
            x = given.to("cuda", non_blocking=True)
            for _ in range(4):
                x = x @ weight
            result.copy_(torch.add(x, x.clone(), alpha=0.5), non_blocking=True)
    torch.cuda.synchronize()


def span_us(count: int, rows: int, chunks: int, pageable: bool) -> tuple[float, ...]:
    """Medians of the device's span, and of an upload, a product and a download."""
    weight = torch.randn(WIDTH, WIDTH, device="cuda", dtype=torch.bfloat16) / 64
    streams = [torch.cuda.Stream() for _ in range(count)]
    hosts = [torch.randn(2, rows, WIDTH, dtype=torch.bfloat16) for _ in range(chunks)]
    hosts = hosts if pageable else [each.pin_memory() for each in hosts]
    run(streams, hosts, weight)
    found = []
    for _ in range(REPEATS):
        with profile(activities=[ProfilerActivity.CPU, ProfilerActivity.CUDA]) as capture:
            run(streams, hosts, weight)
        work = [each for each in capture.events() if each.device_type.name == "CUDA"]
        span = max(w.time_range.end for w in work) - min(w.time_range.start for w in work)
        parts = [
            statistics.mean(w.time_range.elapsed_us() for w in work if word in w.name)
            for word in ("HtoD", "nvjet", "DtoH")
        ]
        found.append((span, *parts))
    return tuple(map(statistics.median, zip(*found, strict=True)))


if __name__ == "__main__":
    print("streams,rows,chunks,pageable,span_us,upload_us,product_us,download_us")
    cases = [(n, rows, 8, False) for rows in (1024, 2048, 4096, 8192) for n in (1, 2, 3, 4)]
    cases += [(2, 4096, 4, False), (3, 2048, 16, False), (8, 4096, 16, False), (2, 16384, 6, False)]
    cases += [(1, 256, 8, False), (3, 256, 8, False)]
    cases += [(1, rows, 8, True) for rows in (256, 1024, 2048, 4096, 8192)] + [(3, 4096, 8, True)]
    for case in cases:
        print(*map(int, case), *map(round, span_us(*case)), sep=",", flush=True)
