"""Advice dialogues between an assistant and a customer, and feedback on them."""
