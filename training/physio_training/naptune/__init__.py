"""NapTune (Shome et al. 2024): a frozen encoder, prompted with last night's sleep."""
