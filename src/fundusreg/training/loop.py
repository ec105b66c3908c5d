"""The training loop: seeded, shown by a progress bar, and resumed from its checkpoint."""

import json
import pickle
import time
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.random import Generator
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress, TextColumn
from torch import Tensor, nn

from fundusreg.arrays import Array
from fundusreg.errors import InputError
from fundusreg.io.atomic import atomic_file
from fundusreg.training.settings import Settings

Example = dict[str, Array]
Batch = dict[str, Tensor]

_CHECKPOINT_VERSION = 1
_CHECKPOINT_SECONDS = 30


def device_named(name: str) -> torch.device:
    """The PyTorch device, once it has been seen to work."""
    try:
        torch.zeros(1, device=name).item()
    except (RuntimeError, AssertionError, ImportError) as error:
        cause = str(error).splitlines()[0]
        raise InputError(f"--device {name} cannot be used: {cause}") from error
    return torch.device(name)


def fit(
    model: nn.Module,
    draw: Callable[[Generator], Example],
    loss_of: Callable[[nn.Module, Batch], Tensor],
    settings: Settings,
    *,
    checkpoint: Path,
    data_digest: str,
    device: torch.device,
) -> list[float]:
    """Train the model in place, and return each step's loss.

    Each step seeds its own examples, so a resumed run ends where an unbroken one would.
    """
    model.to(device).train()
    optimiser = _optimiser(model, settings)
    run = json.loads(json.dumps({**asdict(settings), "data": data_digest}))
    losses = _resume(checkpoint, run, model, optimiser) if checkpoint.exists() else []
    saved = time.monotonic()
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(
        *columns, TextColumn("{task.fields[loss]}"), console=Console(stderr=True)
    ) as progress:
        bar = progress.add_task(
            settings.network, total=settings.steps, completed=len(losses), loss=""
        )
        for step in range(len(losses), settings.steps):
            rng = np.random.default_rng([settings.seed, step])
            batch = stacked([draw(rng) for _ in range(settings.batch)], device)
            optimiser.param_groups[0]["lr"] = settings.rate * _schedule(step, settings)
            optimiser.zero_grad()
            loss = loss_of(model, batch)
            if not loss.isfinite():
                raise InputError(f"Training diverged at step {step + 1}. Try a lower --rate.")
            torch.autograd.backward(loss)
            if settings.optimiser == "adamw":
                nn.utils.clip_grad_norm_(model.parameters(), 2.0)
            optimiser.step()
            losses.append(loss.item())
            progress.update(bar, advance=1, loss=f"loss {np.mean(losses[-50:]):.4f}")
            if time.monotonic() - saved > _CHECKPOINT_SECONDS or step + 1 == settings.steps:
                _save(checkpoint, run, model, optimiser, losses)
                saved = time.monotonic()
    model.cpu().eval()
    return losses


def stacked(examples: list[Example], device: torch.device) -> Batch:
    """Examples as one batch of float32 tensors."""
    return {
        key: torch.from_numpy(np.stack([one[key] for one in examples], dtype=np.float32)).to(device)
        for key in examples[0]
    }


def _optimiser(model: nn.Module, settings: Settings) -> torch.optim.Optimizer:
    weights = model.parameters()
    if settings.optimiser == "sgd":
        return torch.optim.SGD(weights, momentum=0.9, weight_decay=1e-4)
    if settings.optimiser == "adamw":
        return torch.optim.AdamW(weights, weight_decay=0.05, fused=True)
    if settings.optimiser == "radam":
        return torch.optim.RAdam(weights, foreach=True)
    return torch.optim.Adam(weights, fused=True)


def _schedule(step: int, settings: Settings) -> float:
    """The share of the learning rate: the poly schedule, after a warm-up for AdamW."""
    poly = (1 - step / settings.steps) ** 0.9
    return poly * min(1, (step + 1) / 50) if settings.optimiser == "adamw" else poly


def _save(
    path: Path,
    run: dict[str, Any],
    model: nn.Module,
    optimiser: torch.optim.Optimizer,
    losses: list[float],
) -> None:
    state = {
        "version": _CHECKPOINT_VERSION,
        "run": run,
        "model": model.state_dict(),
        "optimiser": optimiser.state_dict(),
        "losses": losses,
    }
    with atomic_file(path) as draft:
        torch.save(state, draft)


def _resume(
    path: Path, run: dict[str, Any], model: nn.Module, optimiser: torch.optim.Optimizer
) -> list[float]:
    try:
        state = torch.load(path, map_location="cpu", weights_only=True)
        version, earlier = state["version"], state["run"]
    except (pickle.UnpicklingError, RuntimeError, EOFError, LookupError, TypeError) as error:
        raise InputError(f"{path}: not a checkpoint. Delete it to start afresh.") from error
    if version > _CHECKPOINT_VERSION:
        raise InputError(f"{path}: written by a newer fundusreg. Upgrade to resume it.")
    changed = [key for key in run if key != "passes" and earlier.get(key) != run[key]]
    if changed:
        raise InputError(
            f"{path}: belongs to a run that differs in {', '.join(changed)}. "
            "Choose another output folder, or delete the file to start afresh."
        )
    model.load_state_dict(state["model"])
    optimiser.load_state_dict(state["optimiser"])
    return state["losses"]
