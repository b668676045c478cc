# Copy this to .github/workflows/ in the repository of your manifests. See docs/git.md.
name: CPU plan

on:
  schedule:
    - cron: "17 5 * * 1"
  workflow_dispatch:

permissions:
  contents: write
  pull-requests: write

concurrency: cpu-plan

jobs:
  plan:
    # A runner in the cluster, whose pod has the ServiceAccount of rbac.yaml.
    runs-on: ${{ vars.THROTTLESCOPE_RUNNER }}
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
        with:
          path: manifests
      - uses: actions/checkout@v4
        with:
          repository: ${{ vars.THROTTLESCOPE_REPOSITORY }}
          ref: ${{ vars.THROTTLESCOPE_REF }}
          path: throttlescope
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - uses: azure/setup-helm@v4
      - uses: azure/setup-kubectl@v4
      - run: pip install --requirement throttlescope/requirements/runtime.txt ./throttlescope

      - name: Open, update or close the pull request
        working-directory: manifests
        env:
          GH_TOKEN: ${{ github.token }}
          KUBECONFIG: ${{ github.workspace }}/throttlescope/deploy/weekly/kubeconfig.yaml
          PROMETHEUS: ${{ vars.THROTTLESCOPE_PROMETHEUS }}
        run: ../throttlescope/deploy/weekly/pull-request . --prometheus "$PROMETHEUS"
