"""What this process has in memory."""

from pathlib import Path


def memory_bytes(field: str) -> int:
    """`field` is VmRSS for now, or VmHWM for the most so far."""
    words = Path("/proc/self/status").read_text().split()
    return int(words[words.index(f"{field}:") + 1]) * 1024
