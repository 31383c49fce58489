"""The predictor that is registered: its request, its calibration and its checks."""
