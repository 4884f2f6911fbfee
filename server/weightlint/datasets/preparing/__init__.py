"""From a row to its ids, labels and faults. Templates run in workers, and the tokenizer in the calling process."""
