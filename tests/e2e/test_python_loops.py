"""Tests gpuprof.torch on the loops that people write, and on Lightning and Hugging Face.

The expected steps follow from each loop. A sleep of SLOW seconds marks the work that must
be outside the steps.
"""

import io
import json
import subprocess
import sys
import time
from pathlib import Path

import gpuprof
import gpuprof.torch
import pytest
import torch
from conftest import BIN, by_name, report, run, scope_counts, write
from torch import nn
from torch.utils.data import DataLoader

pytestmark = [pytest.mark.python, pytest.mark.filterwarnings("error:gpuprof")]

SLOW = 0.7
INPUT = torch.ones(2, 4)


def network():
    return nn.Sequential(nn.Linear(4, 4), nn.ReLU(), nn.Linear(4, 4))


def sgd(model):
    return torch.optim.SGD(model.parameters(), lr=0.01)


def steps():
    return [row["step"] for row in report("steps", "run.gpuprof")]


def check_steps(count):
    """Checks the numbers of the steps, and that none of them contains a SLOW sleep."""
    rows = report("steps", "run.gpuprof")
    assert [row["step"] for row in rows] == list(range(count))
    assert max(row["duration_ns"] for row in rows[1:]) < SLOW * 1e9


class SlowFile(io.BytesIO):
    def write(self, data):
        if self.tell() == 0:
            time.sleep(SLOW)
        return super().write(data)


@pytest.mark.parametrize("style", ["no_grad around", "no_grad inside", "no loader"])
def test_evaluation_and_checkpoint_are_outside_the_steps(style):
    model = network()
    optimizer = sgd(model)
    batches = [INPUT] * 3 if style == "no loader" else DataLoader(torch.ones(3, 4))
    with gpuprof.torch.profile("run.gpuprof"):
        for _ in range(2):
            model.train()
            for batch in batches:
                model(batch).sum().backward()
                optimizer.step()
            if style != "no_grad around":
                model.eval()
            with torch.set_grad_enabled(style != "no_grad around"):
                for batch in batches:
                    with torch.no_grad():
                        model(batch)
                    time.sleep(SLOW / 3)
            torch.save(model.state_dict(), SlowFile())
    check_steps(6)
    rows = by_name("scopes", "run.gpuprof")
    for phase in ["evaluation", "checkpoint"]:
        assert rows[phase]["count"] == 2
        assert 2 * SLOW * 1e9 <= rows[phase]["total_ns"] < 3 * SLOW * 1e9


EPOCHS = """
import gpuprof, torch
model = torch.nn.Linear(4, 4)
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
loader = torch.utils.data.DataLoader(torch.ones(3, 4))
for epoch in range(4):
    for index, batch in enumerate(loader):
        model(batch).sum().backward()
        gpuprof.mark(f"update {3 * epoch + index}")
        optimizer.step()
    with torch.no_grad():
        for batch in loader:
            model(batch)
"""


@pytest.mark.parametrize(("first", "end"), [(7, 11), (3, 6)])
def test_option_steps_does_not_count_evaluations(first, end):
    options = ["--torch", "--steps", f"{first}:{end}", "-q", "-o", "run.gpuprof"]
    run(BIN / "gpuprof", "run", *options, "--", sys.executable, write(EPOCHS, "main.py"))
    assert steps() == list(range(first, end))
    assert set(by_name("marks", "run.gpuprof")) == {
        f"update {n}" for n in range(first, end)
    }


@pytest.mark.timed
@pytest.mark.parametrize("detail", ["full", "summary"])
def test_monitor_leaves_evaluations_out_of_the_step_time(detail):
    command = [BIN / "gpuprof", "monitor", "job", "-f", "json", "--duration", "6s"]
    with (
        gpuprof.profile("job/", detail=detail),
        subprocess.Popen(command, stdout=subprocess.PIPE) as monitor,
    ):
        while monitor.poll() is None:
            for completed, seconds in [(1, 0.1), (0, 0.01)]:
                gpuprof.step()
                time.sleep(seconds)
                gpuprof.counter("step completed", completed)
                time.sleep(0.2)
        samples = [json.loads(line) for line in monitor.stdout]
    last = [sample for sample in samples if sample["kind"] == "job"][-1]
    assert last["step_ns"] == pytest.approx(0.1e9, rel=0.1)


@pytest.mark.parametrize("detaches", [False, True])
def test_both_optimizers_of_a_gan_are_one_step(detaches):
    generator, critic = network(), network()
    generator_optimizer, critic_optimizer = sgd(generator), sgd(critic)
    with gpuprof.torch.profile("run.gpuprof"):
        for _ in range(5):
            with torch.set_grad_enabled(detaches):
                fake = generator(INPUT).detach()
            critic(fake).sum().backward()
            critic_optimizer.step()
            critic(generator(INPUT)).sum().backward()
            generator_optimizer.step()
    assert (steps(), scope_counts()["SGD.step"]) == ([0, 1, 2, 3, 4], 10)


def test_teacher_without_an_optimizer_does_not_join_steps():
    teacher, student = network(), network()
    optimizer = sgd(student)
    with gpuprof.torch.profile("run.gpuprof"):
        for _ in range(4):
            (teacher(INPUT) - student(INPUT)).sum().backward()
            optimizer.step()
        student(INPUT).sum().backward()
    assert steps() == [0, 1, 2, 3]


def test_step_that_a_grad_scaler_skips_is_a_step():
    model = network()
    optimizer, scaler = sgd(model), torch.amp.GradScaler("cpu")
    with gpuprof.torch.profile("run.gpuprof"):
        for factor in [1e-6, float("inf"), 1e-6]:
            optimizer.zero_grad()
            scaler.scale(model(INPUT).sum() * factor).backward()
            scaler.step(optimizer)
            scaler.update()
    assert (steps(), scope_counts()["SGD.step"]) == ([0, 1, 2], 2)


@pytest.mark.parametrize("style", ["plain", "closure", "scaler", "new optimizer", "gan"])
def test_steps_outside_the_schedule_are_counted_exactly(style):
    model, critic = network(), network()
    optimizer, critic_optimizer = sgd(model), sgd(critic)
    scaler = torch.amp.GradScaler("cpu", enabled=style == "scaler")

    def backward(step):
        loss = model(INPUT).sum()
        gpuprof.mark(str(step))
        overflows = style == "scaler" and step % 3 == 1
        scaler.scale(loss * (float("inf") if overflows else 1e-6)).backward()

    with gpuprof.torch.profile("run.gpuprof", wait=6, warmup=1, active=2):
        for step in range(20):
            if style == "new optimizer" and step == 12:
                optimizer = sgd(model)
            optimizer.zero_grad()
            if style == "closure":
                optimizer.step(lambda step=step: backward(step))
                continue
            if style == "gan":
                critic(model(INPUT).detach()).sum().backward()
                critic_optimizer.step()
            backward(step)
            scaler.step(optimizer)
            scaler.update()
            if step % 4 == 2:
                with torch.no_grad():
                    model.eval()(INPUT)
                model.train()
    assert steps() == sorted(map(int, by_name("marks", "run.gpuprof"))) == [7, 8, 16, 17]


@pytest.mark.parametrize("output", ["run.gpuprof", "folder"])
@pytest.mark.parametrize("stops", [False, True])
def test_cell_that_is_run_again_gives_a_new_result(output, stops, capfd):
    def cell(count):
        started = gpuprof.torch.start(output)
        model = network()
        optimizer = sgd(model)
        for _ in range(count):
            model(INPUT).sum().backward()
            optimizer.step()
        if stops:
            gpuprof.stop()
        return started

    first, second = cell(5), cell(3)
    gpuprof.stop()
    assert scope_counts(output)["Sequential"] == 3
    assert [p.stats("steps").num_rows for p in (first, second)] == [5, 3]
    assert "gpuprof" not in capfd.readouterr().err


@pytest.mark.filterwarnings("ignore")
def test_lightning():
    import lightning

    class Model(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.encoder, self.decoder = network(), network()

        def training_step(self, batch, _index):
            time.sleep(0.05)
            return self.decoder(self.encoder(batch)).sum()

        def validation_step(self, batch, _index):
            time.sleep(SLOW)

        def configure_optimizers(self):
            return sgd(self)

    trainer = lightning.Trainer(
        max_epochs=2, accumulate_grad_batches=2, logger=False, accelerator="cpu"
    )
    with gpuprof.torch.profile("run.gpuprof"):
        trainer.fit(Model(), DataLoader(torch.ones(6, 4)), DataLoader(torch.ones(1, 4)))
    check_steps(trainer.global_step)
    rows = by_name("scopes", "run.gpuprof")
    assert rows["SGD.step"]["total_ns"] < rows["training_step"]["total_ns"] / 4
    expected = {
        "Model.encoder.0": 12,
        "Model.decoder": 12,
        "evaluation": 3,
        "checkpoint": 2,
    }
    assert {name: rows[name]["count"] for name in expected} == expected


HUGGING_FACE = """
import torch
from transformers import GPT2Config, GPT2LMHeadModel, Trainer, TrainingArguments

rows = [{"input_ids": row, "labels": row} for row in torch.randint(32, (8, 4))]
model = GPT2LMHeadModel(GPT2Config(n_layer=1, n_embd=8, n_head=2, vocab_size=32))
settings = TrainingArguments(
    "out", per_device_train_batch_size=2, max_steps=6, use_cpu=True, report_to=[],
    eval_strategy="steps", eval_steps=2, save_steps=3,
)
Trainer(model, settings, train_dataset=rows, eval_dataset=rows).train()
"""


@pytest.mark.slow
def test_unchanged_hugging_face_script_keeps_its_own_sitecustomize(monkeypatch):
    Path("site").mkdir()
    write("open('customized', 'w').close()", "site/sitecustomize.py")
    monkeypatch.setenv("PYTHONPATH", "site", prepend=":")
    command = [BIN / "gpuprof", "run", "--torch-level", "modules", "-o", "run.gpuprof"]
    run(*command, sys.executable, write(HUGGING_FACE, "train.py"))
    assert steps() == [0, 1, 2, 3, 4, 5]
    counts = scope_counts()
    assert (counts["evaluation"], counts["checkpoint"]) == (3, 2)
    assert counts["GPT2LMHeadModel.transformer.h.0.attn"] == 6 + 3
    assert not any(name.startswith("aten::") for name in counts)
    assert Path("customized").exists()
