"""Chats and few-shot examples."""
