"""The one input of a decision, which every source builds. It holds what was seen, and decides nothing."""
