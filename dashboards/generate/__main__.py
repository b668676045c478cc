import json
from pathlib import Path

from grafana_foundation_sdk.cog.encoder import JSONEncoder

from dashboards.generate import cluster, node, pod, workload

ROOT = Path(__file__).parents[2]
# A chart can read only its own files, so it has a compact copy.
INDENTS = {ROOT / "dashboards": 2, ROOT / "deploy" / "helm" / "throttlescope" / "files" / "dashboards": None}


def files() -> dict[Path, str]:
    views = {"cluster": cluster, "workload": workload, "pod": pod, "node": node}
    return {
        folder / f"{name}.json": json.dumps(view.build(), cls=JSONEncoder, indent=indent) + "\n"
        for name, view in views.items()
        for folder, indent in INDENTS.items()
    }


if __name__ == "__main__":
    for path, text in files().items():
        path.write_text(text)
