"""Program synthesis."""
