import subprocess
import sys

COUNT = """
import gc
import penchant_models.auto.model, penchant_models.index.blocks
kernels = [one for one in gc.get_objects() if type(one).__name__ == "CPUDispatcher"]
print(*(sum(len(getattr(one.stats, name)) for one in kernels) for name in ("cache_hits", "cache_misses")))
"""


def test_a_second_start_compiles_no_kernel():
    subprocess.run(
        [sys.executable, "-c", "import penchant_models.auto.model, penchant_models.index.blocks"], check=True
    )
    loaded, compiled = map(int, subprocess.check_output([sys.executable, "-c", COUNT]).split())
    assert (loaded > 15, compiled) == (True, 0)
