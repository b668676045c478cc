"""Each command's answer: a source finds the workloads, one decision is made, and a renderer lays it out."""
