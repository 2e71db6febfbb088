"""msKPP's Python API, on Streamscope's kernel model.

Under `streamscope run` it answers to `import mskpp`; elsewhere it is `streamscope.mskpp`.
"""

from collectors.mskpp.chip import Chip, Core, VecScope
from collectors.mskpp.cube import mmad
from collectors.mskpp.flags import set_flag, wait_flag
from collectors.mskpp.tensor import Tensor
from collectors.mskpp.vector import FUNCTIONS

globals().update(FUNCTIONS)
__all__ = ["Chip", "Core", "Tensor", "VecScope", "mmad", "set_flag", "wait_flag"]
__all__ += FUNCTIONS
