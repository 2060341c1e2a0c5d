"""A Ray cluster of two workers that stays on loopback.

Ray's defaults do not. These settings hold for Ray 2.60.1; read its defaults again before you run
another version.
"""

import contextlib
import os
import tempfile
from pathlib import Path
from unittest import mock

VERSION = "2.60.1"


@contextlib.contextmanager
def local_ray():
    with tempfile.TemporaryDirectory() as home:
        # Without this file Ray asks cloud metadata addresses, even with its statistics off.
        Path(home, "ray_bootstrap_config.yaml").write_text("{}")
        # Workers must find the same package as the tests do.
        modules = filter(None, [str(Path(__file__).parent), os.environ.get("PYTHONPATH")])
        settings = {
            "HOME": home,
            "PYTHONPATH": os.pathsep.join(modules),
            "RAY_USAGE_STATS_ENABLED": "0",
            # Else it swaps 127.0.0.1 for the routable address.
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        }
        with mock.patch.dict(os.environ, settings):
            # Ray reads some of its settings on import.
            import ray
            from ray._private import ray_constants

            if ray.__version__ != VERSION or ray_constants.ENABLE_RAY_CLUSTER:
                raise RuntimeError(f"this needs Ray {VERSION}, imported only after its settings")
            ray.init(
                address="local", num_cpus=2, include_dashboard=False, _node_ip_address="127.0.0.1"
            )
            ray.data.DataContext.get_current().enable_progress_bars = False
            try:
                yield ray
            finally:
                ray.shutdown()
