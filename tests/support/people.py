"""A study of people, each with several clips of imported rows."""

import numpy as np


def people_study(folder, labels, clips=lambda person: 3, signal=lambda label: label, **settings):
    """The dataset `d` and the stream `a`, whose first column holds the signal of each clip's label.

    `labels(person, take)` is a clip's label. There are 12 people, unless `clips` gives some none.
    """
    random, rows = np.random.default_rng(0), []
    (folder / "a").mkdir(exist_ok=True)
    for person in range(12):
        voice = random.normal(size=3)
        for take in range(clips(person)):
            label = labels(person, take)
            rows.append(
                {"id": f"p{person}-{take}", "text": "w", "speaker": f"p{person}", "site": person % 3, "y": label}
            )
            values = np.array([4 * signal(label), *voice]) + random.normal(size=(4, 4))
            np.save(folder / f"a/{rows[-1]['id']}.npy", values)
    task = "classification" if isinstance(rows[0]["y"], str) else "regression"
    folder.table(rows, task=task, targets=["y"], **settings)
    folder.configure(streams={"a": {"extractor": "npy", "path": "a", "rate": 1, "modality": "audio"}})
    folder.configure(train={"epochs": 2, "batch_size": 8})
    return rows
