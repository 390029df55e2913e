"""What the messages of an agent mean: who is speaking, and what each call did."""
