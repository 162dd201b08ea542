"""The whole SDM fit on a GPU, against two cores of the same machine: gpu.py [--rows N] [--features N].

It needs only labelmill_models, and follows KERAS_BACKEND. Each fit has a new process, so compiling is counted.
"""

import argparse
import json
import os
import subprocess
import sys
import time

import numpy as np

TEST_ROWS = 100_000
INFORMATIVE = 20  # features
ACCURACIES = np.linspace(0.6, 0.85, 8)
COVERAGE = 0.3
NO_GPU = {"CUDA_VISIBLE_DEVICES": "", "JAX_PLATFORMS": "cpu"}


def make_rows(rows: int, width: int, seed: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Features, votes and the truth, of which a part is not linear in the features."""
    random = np.random.default_rng(seed)
    features = random.standard_normal((rows, width), np.float32)
    linear = features[:, :INFORMATIVE].sum(axis=1) / INFORMATIVE**0.5
    truth = (2 * linear + features[:, 0] * features[:, 1] + random.logistic(size=rows) > 1).astype(np.int8)
    shape = (rows, len(ACCURACIES))
    votes = np.where(random.random(shape, np.float32) < ACCURACIES, truth[:, None], 1 - truth[:, None])
    votes[random.random(shape, np.float32) > COVERAGE] = -1
    return features, votes, truth


def fit(rows: int, width: int, device: str) -> dict[str, float]:
    if device == "cpu":
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])

    from sklearn.metrics import roc_auc_score

    from labelmill_models import SDM
    from labelmill_models.nn.backend import has_gpu

    if has_gpu() != (device == "gpu"):
        sys.exit("Keras's backend finds no GPU. Pass --cpu-only for the figures of two cores alone.")
    features, votes, _ = make_rows(rows, width, seed=0)
    test, _, answers = make_rows(TEST_ROWS, width, seed=1)
    round_ends: list[float] = []
    start = time.perf_counter()
    model = SDM().fit(features, votes, progress=lambda *_: round_ends.append(time.perf_counter()))
    end = time.perf_counter()
    return {
        "Whole fit, s": end - start,
        "Until the first round ends, s": round_ends[0] - start,
        "The other rounds, s": round_ends[-1] - round_ends[0],
        "After them, s": end - round_ends[-1],
        "Test AUC": 100 * roc_auc_score(answers, model.predict_proba(test)[:, 1]),
    }


def fit_in_a_process(device: str) -> dict[str, float]:
    environment = os.environ | (NO_GPU if device == "cpu" else {})
    done = subprocess.run([sys.executable, *sys.argv, "--fit", device], env=environment, stdout=subprocess.PIPE)
    if done.returncode:
        sys.exit(done.returncode)
    return json.loads(done.stdout.splitlines()[-1])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=3_000_000)
    parser.add_argument("--features", type=int, default=270)
    parser.add_argument("--cpu-only", action="store_true")
    parser.add_argument("--fit", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.fit:
        print(json.dumps(fit(arguments.rows, arguments.features, arguments.fit)))
        return

    results = {} if arguments.cpu_only else {"GPU": fit_in_a_process("gpu")}
    results["Two cores"] = fit_in_a_process("cpu")
    print("| Measure |", " | ".join(results), "|")
    print("|---" * (1 + len(results)) + "|")
    for measure in results["Two cores"]:
        print("|", measure, "|", " | ".join(f"{figures[measure]:.2f}" for figures in results.values()), "|")
    if "GPU" in results:
        ratio = results["Two cores"]["Whole fit, s"] / results["GPU"]["Whole fit, s"]
        print(f"\nThe GPU is {ratio:.1f} times as fast.")


if __name__ == "__main__":
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")  # as `labelmill run` has it
    main()
