"""Ascend's tables and memory plans, written for these tests."""

PIPE_UTILIZATION = """\
block_id,sub_block_id,aic_time(us),aic_cube_time(us),aic_mte2_time(us),aiv_time(us),aiv_vec_time(us),aiv_mte2_time(us),
0,cube0,10.5,4.0,8.25,NA,NA,NA,
0,vector0,NA,NA,NA,6.0,3.0,2.0,
1,cube0,12.5,6.0,9.75,NA,NA,NA,
1,vector0,NA,NA,NA,8.0,5.0,1.0,
2,cube0,20.0,5.0,9.0,NA,NA,NA,
"""

PIPE_STATISTIC = """\
Pipe,Duration(us),Cycle,Size(B),Ops
Total,6.0,14800,4096,1000
PIPE-MTE2,4.0,7400,4096,-
PIPE-M,2.0,3700,-,1000
PIPE-FIX,2.0,3700,512,-
"""

KERNEL_DETAILS = """\
Device_id,Stream ID,Name,Type,Accelerator Core,Start Time(us),Duration(us),Input Shapes,\
aicore_time(us),aic_mac_time(us),aic_mac_ratio
0,2,MatMulV2,MatMul,AI_CORE,1767225600000020.001\t,3.333,\"\"\"64,32;32,16\"\"\",3.0,0.6,0.2
0,2,Cast7,Cast,AI_VECTOR_CORE,1767225600000023.354\t,1.0005,\"\"\"64,16\"\"\",0,0,0
0,2,Sort,Sort,AI_CPU,1767225600000030.000\t,5.5,\"\"\"64\"\"\",0,0,0
"""

OPERATOR_MEMORY = """\
Name,Size(KB),Allocation Time(us),Release Time(us),Allocation Total Allocated(MB),\
Release Total Allocated(MB),Device Type
aten::empty,1024.0,1767225600000010.5,1767225600000040.5,1.0,2.0,NPU:0
aten::mm,2048.0,1767225600000020.5,,3.0,,NPU:0
"""


def buffer(name, size, offsets, life, line=10, scratch=False):
    return {
        "buffer": f"%{name} = memref.alloc() : memref<{size // 4}xf32, #hivm.address_space<ub>>",
        "extent": 8 * size,
        "offset": offsets,
        "life_time_in_ir": list(life),
        "is_tmpbuf": scratch,
        "source_location": f'loc("kernel.py":{line}:4)',
    }


def plan(*buffers, error="", scope="ub"):
    record = {"scope": scope, "status": "fail" if error else "success", "error_info": error}
    return {"Header": {"KernelName": "k"}, "Record": [record | {"memory_info_array": buffers}]}


def overflowing():
    """At step 4, 224 KiB are live below a high-water mark of 256 KiB."""
    kib = 1024
    return plan(
        buffer("tile", 64 * kib, [0, 64 * kib], (0, 5)),
        buffer("total", 64 * kib, [128 * kib], (2, 9), line=11),
        buffer("view", 64 * kib, [128 * kib], (3, 9), line=12),
        buffer("spare", 32 * kib, [224 * kib], (4, 4), line=12, scratch=True),
        error="ub overflow, requires 2097152 bits while 1572864 bits available!",
    )


MODEL = """
from mskpp import Chip, Tensor, mmad

with Chip("Ascend910B1") as chip:
    chip.enable_trace()
    chip.enable_metrics()
    operands = []
    for memory in ("L0A", "L0B"):
        near, operand = Tensor("L1"), Tensor(memory)
        near.load(Tensor("GM", "FP16", [64, 64], format="ND"))
        operand.load(near)
        operands.append(operand)
    (product,) = mmad(*operands, Tensor("L0C", "FP32", [64, 64], format="ND"), True)()
    Tensor("GM").load(product)
"""
