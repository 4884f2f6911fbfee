"""Training data: each row's ids and labels as TRL's SFTTrainer prepares them, and what would spoil a fine-tune."""
