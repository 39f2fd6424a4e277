"""A test program that uses all of gpuprof's Python interface.

The end-to-end tests check how many events it records.
"""

import warnings

import gpuprof
import torch

warnings.simplefilter("ignore", gpuprof.TraceWarning)


@gpuprof.scope()
def decorated():
    gpuprof.counter("loss", 0.25)


status = gpuprof.start("run.gpuprof", buffer="1M")
assert isinstance(status, gpuprof.Status), status.message
gpuprof.set_thread_name("main")
for index in range(3):
    with gpuprof.scope("forward"), gpuprof.scope("layer", index):
        decorated()
        gpuprof.mark("checkpoint")
    gpuprof.step()
assert gpuprof.is_recording()
assert gpuprof.flush()
assert gpuprof.snapshot("snapshot.gpuprof")
assert gpuprof.stop()

trace = gpuprof.read("run.gpuprof", rank=None, device=None, since="0s", until="1h")
assert isinstance(trace, gpuprof.Trace)
assert trace.stats("scopes", name="layer")["count"].to_pylist() == [3]
assert list(trace.reports(["marks"])) == ["marks"]
assert trace.advice().num_rows == 0
assert trace.whatif({"layer": 1})["saving_ns"].to_pylist() == [0]
assert "forward" in trace.summary(top=5, width=80)
# Three iterations, each with the scopes "forward", "layer" and "decorated".
assert trace.events(["scope"]).num_rows == trace.batches(["scope"]).read_all().num_rows == 9
trace.write_parquet("events", ["scope"])
trace.write_report("page.html")
trace.export("run.json")
try:
    gpuprof.read("absent")
except gpuprof.Error:
    assert (gpuprof.prefix() / "include").exists()

with gpuprof.profile("block.gpuprof") as block:
    gpuprof.mark("inside", level=1)
    assert gpuprof.set_metadata("deck", "sedov.in")
    gpuprof.Range("range", request=1).end()
    library = gpuprof.Domain("library", level=1)
    with library.scope("solve", bytes=8):
        library.mark("visit")
        library.range("range").end()
    assert all(isinstance(total, gpuprof.Total) for total in gpuprof.totals())
assert isinstance(block, gpuprof.Profile)
assert block.status
assert block.path == gpuprof.output_path()

model = torch.nn.Linear(2, 2)
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
parts = {"modules": True, "operators": True, "shapes": True, "memory": True}
with gpuprof.torch.profile("torch", auto_step=False, **parts) as by_hand:
    for _ in range(2):
        model(torch.ones(2)).sum().backward()
        optimizer.step()
        by_hand.step()
scheduled = gpuprof.torch.start("unused", wait=1, warmup=1, active=1, repeat=1)
assert isinstance(scheduled, gpuprof.torch.Profile)
scheduled.stop()
print("ran to the end, with a trace")
