"""A scrape beside cAdvisor's, and a reading beside bare reads of a real cgroupfs. Exits with 1 on a miss.

Needs `lab/lab up` and an otherwise quiet machine.
"""

import json
import sys
from pathlib import Path

from benchmarks import lab_node
from benchmarks.lab_node import LAB, container, kubectl
from benchmarks.targets import Targets

PODS = 20
HERE = Path(__file__).parent


def main() -> int:
    lab_node.use_lab()
    image, targets = sys.argv[1] if sys.argv[1:] else lab_node.build_image(), Targets()
    # Each works a little, so that no counter stands still between two scrapes.
    specs = {f"pod-{n}": {"containers": [container("load 1 1 1 even 3600", 1000)]} for n in range(PODS)}
    with lab_node.installed_agent(image), lab_node.pods(specs):
        kubectl("wait", "--for=condition=Ready", "--timeout=9m", *(f"pod/{name}" for name in specs))
        (agent,) = json.loads(kubectl("get", "pods", "-l", "app.kubernetes.io/name", "-o", "json"))["items"]
        in_guest = ("ssh", "python3", "-", agent["status"]["podIP"])
        scrapes = lab_node.run(LAB, *in_guest, stdin=(HERE / "guest_scrapes.py").read_text())
        in_pod = ("exec", "-i", agent["metadata"]["name"], "--", "python3", "-")
        readings = json.loads(kubectl(*in_pod, stdin=(HERE / "reading.py").read_text()))
    targets.beside("A gzip scrape, beside cAdvisor's", *map(float, scrapes.split()), target=0.2)
    targets.beside("A reading, beside bare pread on cgroupfs", *readings["seconds"], target=3)
    return targets.finish("beside-cadvisor", readings["stages"])


if __name__ == "__main__":
    sys.exit(main())
