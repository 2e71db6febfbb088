"""A little of everything, so that each page of the dashboard has something to show."""

from collectors.workloads.decode import decode
from collectors.workloads.pipeline import pipeline
from collectors.workloads.two_cards import two_cards
from streamscope import runtime as rt

if __name__ == "__main__":
    with rt.Range("pipeline"):
        pipeline(streams=3, rows=1024, chunks=6)
    with rt.Range("decode"):
        decode(tokens=4)
    with rt.Range("exchange"):
        two_cards(rounds=3)
