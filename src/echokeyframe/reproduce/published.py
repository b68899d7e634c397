"""The figures that the two papers print. They are their authors' measurements, on their authors' data."""

LMP_TABLE_1 = [
    # Method, supervision, annotation, and the mean (SD) error of ED and ES in frames and then in ms.
    ["R3D-50", "Yes", "LV volume", "2.1 (2.5)", "1.7 (2.7)", "40.2 (48.9)", "32.6 (51.6)"],
    ["MAEF", "Yes", "LV segmentation", "2.3 (2.3)", "2.4 (2.2)", "44.5 (44.2)", "46.1 (42.3)"],
    ["UVT", "Yes", "EF, ED, ES", "7.2 (12.9)", "3.4 (6.8)", "139.2 (250.4)", "65.0 (131.9)"],
    ["DDSB", "No", "None", "4.3 (4.8)", "8.9 (9.5)", "83.4 (93.3)", "175.4 (185.4)"],
    ["LMP", "No", "None", "3.0 (3.3)", "2.0 (2.2)", "58.3 (66.4)", "39.8 (43.0)"],
]

LMP_TABLE_2 = {
    # The counts of ED and ES, and then as in table 1.
    ("Standard", "GT-centric"): ["165", "161", "3.22 (7.17)", "3.78 (9.45)", "46.3 (103.0)", "53.7 (126.3)"],
    ("Standard", "Prediction-centric"): ["157", "154", "2.16 (4.68)", "2.38 (4.06)", "31.3 (69.6)", "34.5 (57.8)"],
    ("Standard", "Matched-pair"): ["155", "152", "1.46 (1.38)", "1.77 (1.36)", "21.0 (19.7)", "25.7 (19.4)"],
    ("Transfer", "GT-centric"): ["165", "161", "3.21 (8.85)", "2.68 (5.20)", "48.5 (142.6)", "39.6 (77.5)"],
    ("Transfer", "Prediction-centric"): ["159", "157", "2.17 (4.81)", "2.20 (3.79)", "31.3 (71.9)", "31.8 (52.8)"],
    ("Transfer", "Matched-pair"): ["157", "155", "1.46 (1.26)", "1.74 (1.48)", "20.7 (17.9)", "25.3 (21.7)"],
}

FRAMEONE_TABLE_1 = {
    # MAE, RMSE and R2 on single-cycle labels, and FP and FN on multi-cycle ones.
    "A4C": {
        "DeepPhase": (7.707, 24.581, 0.619, 9.556, 1.737),
        "CVC": (7.606, 18.566, 0.783, 3.917, 1.453),
        "ResLSTM": (9.844, 12.115, 0.907, 5.613, 2.762),
        "UVT": (2.599, 17.450, 0.867, 5.242, 3.144),
        "OFM": (2.832, 3.527, 0.994, 3.762, 1.149),
        "FrameONE (Single)": (2.883, 3.980, 0.993, 1.925, 0.803),
        "FrameONE": (2.339, 2.974, 0.995, 1.920, 0.803),
    },
    "A2C": {
        "DeepPhase": (14.679, 28.569, 0.286, 9.952, 1.809),
        "CVC": (14.771, 27.360, 0.342, 3.904, 1.785),
        "ResLSTM": (3.534, 4.340, 0.985, 7.904, 1.666),
        "UVT": (6.302, 12.817, 0.893, 5.404, 2.904),
        "OFM": (3.077, 3.972, 0.989, 2.738, 1.428),
        "FrameONE (Single)": (3.464, 6.339, 0.972, 2.450, 1.800),
        "FrameONE": (3.121, 4.854, 0.984, 2.974, 2.325),
    },
    "PSAX": {
        "DeepPhase": (6.204, 17.589, 0.782, 7.731, 1.052),
        "CVC": (6.347, 13.202, 0.871, 2.731, 1.097),
        "ResLSTM": (7.887, 10.664, 0.920, 3.253, 1.276),
        "UVT": (6.032, 15.193, 0.827, 3.388, 1.582),
        "OFM": (2.970, 5.136, 0.978, 2.395, 0.850),
        "FrameONE (Single)": (2.891, 5.274, 0.979, 2.719, 1.136),
        "FrameONE": (2.520, 6.171, 0.971, 2.424, 1.113),
    },
    "PLAX": {
        "DeepPhase": (7.204, 20.828, 0.678, 9.740, 2.030),
        "CVC": (6.656, 13.947, 0.861, 5.010, 1.955),
        "ResLSTM": (6.722, 8.934, 0.943, 7.450, 2.625),
        "UVT": (2.992, 17.339, 0.932, 5.090, 3.185),
        "OFM": (3.071, 5.026, 0.993, 3.920, 1.725),
        "FrameONE (Single)": (2.509, 4.150, 0.996, 2.573, 1.615),
        "FrameONE": (2.250, 4.376, 0.995, 2.647, 1.647),
    },
    "Avg": {
        "OFM": (2.907, 4.151, 0.990, 3.438, 1.173),
        "FrameONE": (2.386, 3.994, 0.989, 2.176, 1.042),
    },
}

FRAMEONE_TABLE_2 = {
    # The MAE for each of: IML, the global basis, the local basis.
    (False, False, False): 3.093,
    (True, False, False): 2.700,
    (True, True, False): 2.470,
    (True, False, True): 2.480,
    (True, True, True): 2.362,
}

FRAMEONE_SWEEP_RANGE = (2.340, 2.495)
"""The lowest and highest MAE of figure 4. The paper's text gives neither its points nor its basis counts."""
