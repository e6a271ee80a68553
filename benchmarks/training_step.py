"""One training step of a `paper` network on a GPU: the loop's fast path beside eager fp32."""

import argparse
import time

import torch

from physio_training.core.loop import Machine, Stepper, TrainingSchedule
from physio_training.naptune.encoder import Encoder
from physio_training.naptune.simclr import SimClr
from physio_training.pirl.classifier import PirlClassifier
from physio_training.pirl.phases import AutoEncoding, PirlRecipe

PEOPLE = 35


def pirl_apnea():
    """Phase I with MMD, on 6,000 samples of ECG in batches of 256."""
    network = PirlClassifier("paper", {"signal": "ecg"})
    data = [
        torch.randint(PEOPLE, (256,)),
        torch.zeros(256, dtype=torch.int64),
        torch.randn(256, 2, 6000),
    ]
    return AutoEncoding(network, PirlRecipe("paper", {}, None, None), PEOPLE), data


def naptune_pretraining():
    """SimCLR on 2,048 windows of 5,120 samples: two views of each, so 4,096 pass the encoder."""
    series = torch.stack([torch.randn(2048, 5120), torch.ones(2048, 5120)], 1)
    return SimClr(Encoder("paper")), [series]


NETWORKS = {"pirl-apnea": pirl_apnea, "naptune": naptune_pretraining}


def step_ms(build, machine, steps):
    torch.manual_seed(0)
    objective, data = build()
    rows = torch.arange(len(data[0]), device="cuda")
    stepper = Stepper(objective, data, TrainingSchedule(steps, len(rows)), machine)
    for _ in range(8):
        stepper(rows, 1e-3)
    torch.cuda.synchronize()
    started_s = time.perf_counter()
    for _ in range(steps):
        loss = stepper(rows, 1e-3)
    torch.cuda.synchronize()
    return (time.perf_counter() - started_s) / steps * 1e3, loss.item()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("network", choices=NETWORKS)
    parser.add_argument("--steps", type=int, default=30)
    arguments = parser.parse_args()
    if not torch.cuda.is_available():
        parser.exit(2, "this benchmark needs a CUDA GPU\n")
    machines = {
        "eager fp32": Machine("cuda", tuned=False),
        "bf16, CUDA graph": Machine("cuda"),
        "bf16, CUDA graph, compiled": Machine("cuda", compile=True),
    }
    print(f"{torch.cuda.get_device_name()}, torch {torch.__version__}\n")
    print("| step | ms | times as fast | last loss |\n|---|---|---|---|")
    eager_ms = None
    for name, machine in machines.items():
        took_ms, loss = step_ms(NETWORKS[arguments.network], machine, arguments.steps)
        eager_ms = eager_ms or took_ms
        print(f"| {name} | {took_ms:.1f} | {eager_ms / took_ms:.1f} | {loss:.4f} |", flush=True)


if __name__ == "__main__":
    main()
