"""Participant-invariant representation learning (Cao, Yu, Yang and Sano)."""
